import pytest

from tests.support.logs import PYTEST, chatter, read

TWO = "FAILED tests/test_a.py::test_one - assert 1 == 2\nFAILED tests/test_b.py::test_two - KeyError: 'k'\n"

SAME = {
    "shifted lines": (PYTEST, chatter(30) + PYTEST.replace(":12:", ":40:").replace("0.04s", "9.1s")),
    "test order": (TWO, "".join(reversed(TWO.splitlines(keepends=True)))),
    "a narrower terminal": (TWO, TWO.replace("KeyError: 'k'", "KeyE...")),
    "machines": (
        "/home/runner/work/shop/shop/cart.c:3:1: error: 'x' undeclared",
        "D:\\a\\shop\\shop\\cart.c:9:1: error: 'x' undeclared",
    ),
    "matrix legs": (
        "ImportError: cannot import name 'a' from 'b' (/opt/Python/3.11.9/lib/python3.11/b.py)",
        "ImportError: cannot import name 'a' from 'b' (/opt/Python/3.13.1/lib/python3.13/b.py)",
    ),
    "ids and times": (
        "error: job 3fa9c1d2e7 at 0x7f3d98be gave up after 1.5s in /tmp/tmpa8_k2x9q/out",
        "error: job 99b0e4aa01 at 0x55e0c1d4 gave up after 320ms in /tmp/tmpzzq1m0ab/out",
    ),
    "a fault that was survived": (PYTEST, "Could not resolve host: example.com\n" + PYTEST),
}
DIFFERENT = {
    "another test": (PYTEST, PYTEST.replace("test_total", "test_sum")),
    "a test with another number": (TWO.replace("one", "1"), TWO.replace("one", "2")),
    "one more test": (TWO, TWO.splitlines()[0]),
    "another error in one test": (PYTEST, PYTEST.replace("assert 3 == 4", "TypeError: no")),
    "another status": ("curl: (22) returned error: 404", "curl: (22) returned error: 401"),
    "another inner suite": tuple(
        f"  1 failing\n\n  1) API\n       {verb}\n         works:\n".encode() for verb in ("GET", "PUT")
    ),
    "another rule": ("a.py:1:1: E501 too long", "a.py:1:1: E502 too long"),
    "another file": ("api/a.py:1:1: E501 too long", "web/a.py:1:1: E501 too long"),
    "only the exit code in common": ("no tea left\nexit code 1", "the kettle is cold\nexit code 1"),
    "what follows a bare announcement": ("Error: it failed:\n  no tea", "Error: it failed:\n  no cups"),
}


@pytest.mark.parametrize(("one", "other"), SAME.values(), ids=SAME)
def test_the_same_failure_keeps_its_fingerprint(one, other):
    assert read(one).fingerprint == read(other).fingerprint


@pytest.mark.parametrize(("one", "other"), DIFFERENT.values(), ids=DIFFERENT)
def test_another_failure_gets_another(one, other):
    assert read(one).fingerprint != read(other).fingerprint


def test_a_stored_fingerprint_changes_only_with_its_version():
    assert read(PYTEST).fingerprint == "2:3b75836f4f5705c96ba2"
