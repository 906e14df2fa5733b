from textwrap import dedent

from cimend.logs import reader, text


def read(log, budget=reader.BUDGET, baseline=None, **known):
    raw = dedent(log).lstrip("\n").encode() if isinstance(log, str) else log
    green = baseline and text.clean(dedent(baseline).encode())
    return reader.read(text.clean(raw), reader.Known(baseline=green, **known), budget)


def kept(reading):
    return {number for first, last in reading.excerpt for number in range(first, last + 1)}


def chatter(count, word="step"):
    """Lines that no rule knows, and that do not repeat one another."""
    return "".join(f"{word} {''.join('abcdefghij'[int(digit)] for digit in str(n))} goes on\n" for n in range(count))


PYTEST = """\
=============================== test session starts ===============================
collected 3 items

tests/test_cart.py::test_timeout_is_an_error PASSED                         [ 33%]
tests/test_cart.py::test_total FAILED                                       [ 66%]
tests/test_cart.py::test_empty PASSED                                       [100%]

==================================== FAILURES =====================================
___________________________________ test_total ____________________________________

    def test_total():
>       assert total([1, 2]) == 4
E       assert 3 == 4

tests/test_cart.py:12: AssertionError
============================= short test summary info =============================
FAILED tests/test_cart.py::test_total - assert 3 == 4
=========================== 1 failed, 2 passed in 0.04s ===========================
"""

ACTIONS = f"""\
Current runner version: '2.330.0'
##[group]Run actions/checkout@v5
with:
  fetch-depth: 1
##[endgroup]
error: could not lock config file; trying once more
##[group]Run pip install .
pip install .
pytest -v || {{ echo "error: tests failed"; exit 1; }}
shell: /usr/bin/bash -e {{0}}
##[endgroup]
{PYTEST}##[error]Process completed with exit code 1.
Post job cleanup.
fatal: no submodule mapping found
Cleaning up orphan processes
"""
