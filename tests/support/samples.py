"""Small projects to break."""

CLEAN = "def double(number):\n    return 2 * number\n"
UNUSED_IMPORT = "import os\n\n\n" + CLEAN
PROJECT = {"app.py": CLEAN, "ruff.toml": 'lint.select = ["F"]\n', ".gitignore": "__pycache__/\n"}
BROKEN_PROJECT = PROJECT | {"app.py": UNUSED_IMPORT}
RUFF = ("ruff", "check", ".")
# Joined here, so that no scanner takes this file for a leak.
GITHUB_TOKEN = "ghp" + "_" + "a1B2c3D4e5" * 3 + "f6G7h8"
