"""Small projects to break."""

CLEAN = "def double(number):\n    return 2 * number\n"
UNUSED_IMPORT = "import os\n\n\n" + CLEAN
PROJECT = {"app.py": CLEAN, "ruff.toml": 'lint.select = ["F"]\n', ".gitignore": "__pycache__/\n"}
BROKEN_PROJECT = PROJECT | {"app.py": UNUSED_IMPORT}
RUFF = ("ruff", "check", ".")
# Joined here, so that no scanner takes this file for a leak.
GITHUB_TOKEN = "ghp" + "_" + "a1B2c3D4e5" * 3 + "f6G7h8"

TEST = "from app import double\n\n\ndef test_double():\n    assert double(3) == 6\n"
WRONG = CLEAN.replace("2 * number", "2 + number")
FAILING_TEST = PROJECT | {"app.py": WRONG, "test_app.py": TEST, ".gitignore": "__pycache__/\n.*_cache/\n"}
PYTEST = ("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--disable-plugin-autoload")
