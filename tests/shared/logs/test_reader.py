import pytest

from cimend.events.findings import Location
from tests.support.logs import ACTIONS, PYTEST, chatter, kept, read

TRAVIS = """
    $ pip install .
    ERROR: pip's dependency resolver does not know of every package
    $ make check
    the cart is out of balance
    The command "make check" exited with 2.
    $ make docs
    error: a page is missing, going on
    The command "make docs" exited with 0.
    Done. Your build exited with 1.
"""
JENKINS = """
    [Pipeline] { (Set up)
    [Pipeline] sh
    + ./prepare
    error: nothing to clean
    [Pipeline] }
    [Pipeline] // stage
    [Pipeline] { (Check)
    [Pipeline] sh
    + make check
    the cart is out of balance
    [Pipeline] }
    [Pipeline] // stage
    [Pipeline] { (Ship)
    Stage "Ship" skipped due to earlier failure(s)
    [Pipeline] // stage
    [Pipeline] { (Declarative: Post Actions)
    + ./notify
    [Pipeline] End of Pipeline
    ERROR: script returned exit code 2
    Finished: FAILURE
"""
CIRCLECI = """
    ====>> Set up
    #!/bin/bash -eo pipefail
    ./prepare

    error: nothing to clean
    ====>> Check
    #!/bin/bash -eo pipefail
    make check

    the cart is out of balance
    Exited with code exit status 2
"""


@pytest.mark.parametrize(("log", "step"), [(TRAVIS, "make check"), (JENKINS, "Check"), (CIRCLECI, "Check")])
def test_the_failing_step_is_told_from_set_up_and_clean_up(log, step):
    reading = read(log)
    assert (reading.step, reading.command) == (step, "make check")
    assert reading.headline.text == "the cart is out of balance"


def test_a_jenkins_clean_up_stage_is_not_blamed():
    assert read(JENKINS.replace("Declarative: Post Actions", "Cleanup")).step == "Check"


def test_a_flood_of_prompts_hides_no_step():
    assert read(ACTIONS.replace("error: could not lock", "$ node x\n" * 2100)).step == "Run pip install ."


def test_a_long_list_of_errors_keeps_its_heading():
    assert read("/src/a.js\n" + "  1:1  error  x  no-x\n" * 400).errors == 400


def test_an_actions_step_has_its_whole_script_as_its_command():
    reading = read(ACTIONS)
    assert (reading.step, reading.command.splitlines()[0]) == ("Run pip install .", "pip install .")
    assert len(reading.command.splitlines()) == 2
    assert (reading.category, reading.headline.text) == ("test", "E       assert 3 == 4")


@pytest.mark.parametrize(
    "ending",
    [
        "##[error]Process completed with exit code 1.",
        "make: *** [all] Error 2",
        "exit status 1",
    ],
)
def test_a_generic_ending_is_never_the_headline(ending):
    assert read(f"the cart is out of balance\n{ending}").headline.number == 1
    assert read(ending).headline is None


def test_the_cause_comes_before_its_consequences():
    log = f"{chatter(50)}cart.c:3:1: error: unknown type name 'Tea'\n{chatter(400, 'later')}error: packaging failed\n"
    reading = read(log, budget=600)
    assert reading.headline.number == 51
    assert reading.excerpt[0][0] <= 51 <= reading.excerpt[0][1]


def test_the_excerpt_keeps_an_error_block_whole():
    assert kept(read(chatter(500) + PYTEST + chatter(500, "later"), budget=1500)) >= set(range(509, 518))


def test_repeats_are_folded():
    log = "error: the first\n" + "".join(f"waiting for the lock, try {n}\n" for n in range(300)) + "error: the last\n"
    log = chatter(40) + log + chatter(10, "later")
    lines = kept(read(log, budget=1000))
    assert {41, 342} <= lines
    assert len(lines & set(range(42, 342))) <= 10


def test_lines_of_the_last_green_run_count_for_less():
    usual = "ERROR: the cache at shard 7 is cold\n"
    log = f"{chatter(5)}the cart cannot be weighed\n{usual}"
    assert read(log).headline.number == 7
    assert read(log, baseline=chatter(5) + usual.replace("7", "3")).headline.number == 6


@pytest.mark.parametrize(
    ("log", "category"),
    [
        ("test_net.py::test_connection_timed_out PASSED\n  ✓ gives up on ETIMEDOUT\nit broke", "unknown"),
        (PYTEST.replace("assert 3 == 4", "ConnectionError: connection timed out"), "test"),
        (
            "Could not resolve host: example.com, once\n" + chatter(99) + "a.py:1:1: F401 'os' imported but unused",
            "lint",
        ),
        (
            "curl: (6) Could not resolve host: example.com\n"
            "ERROR: Could not find a version that satisfies the requirement a",
            "infra",
        ),
        ("added 9 packages\n3 high severity vulnerabilities\n" + PYTEST, "test"),
        ("[ERROR] Could not resolve dependencies for project a: status code: 502, Bad Gateway", "infra"),
        (
            "Read timed out\nERROR: Could not find a version that satisfies a==9 (from versions: 1)",
            "dependency",
        ),
        ("tests/test_a.py ....\n##[error]Process completed with exit code 137.", "infra"),
        (PYTEST + "Found 2 known vulnerabilities in 1 package", "security"),
    ],
    ids=[
        "passing time-out test",
        "failing one",
        "survived fault",
        "fault behind pip",
        "npm install's aside",
        "fault in Maven's error",
        "bad pin",
        "killed",
        "scanner",
    ],
)
def test_the_category_is_that_of_the_cause(log, category):
    assert read(log).category == category


TOOLS = {
    "pytest": (PYTEST, "tests/test_cart.py::test_total", Location("tests/test_cart.py", 12)),
    "jest": (
        """
        FAIL ./cart.test.js
          cart
            ✕ adds up (4 ms)

          ● cart › adds up

            expect(received).toBe(expected) // Object.is equality

              at Object.toBe (cart.test.js:1:50)
        """,
        "cart › adds up",
        Location("cart.test.js", 1),
    ),
    "vitest": (
        """
             × adds up 14ms
         FAIL  cart.spec.mjs > cart > adds up
        AssertionError: expected 1 to be 2 // Object.is equality
         ❯ cart.spec.mjs:1:137
        """.replace("\n        ", "\n"),
        "cart.spec.mjs > cart > adds up",
        Location("cart.spec.mjs", 1),
    ),
    "mocha": (
        """
        > mocha
          cart
            1) adds up

          1 failing

          1) cart
               adds up:

              AssertionError [ERR_ASSERTION]: 1 == 2
              at Context.<anonymous> (test/cart.js:1:58)
        """,
        "cart.adds up",
        Location("test/cart.js", 1),
    ),
    "go": (
        "--- FAIL: TestTotal (0.00s)\n    a_test.go:3: got 1, want 2\nFAIL",
        "TestTotal",
        Location("a_test.go", 3),
    ),
    "cargo": (
        "test total ... FAILED\n---- total stdout ----\n\nthread 'total' (18) panicked at src/lib.rs:1:20:",
        "total",
        Location("src/lib.rs", 1),
    ),
    "maven": (
        "[ERROR] shop.CartTest.total -- Time elapsed: 0.02 s <<< FAILURE!\njava.lang.AssertionError\n"
        "\tat shop.CartTest.total(CartTest.java:9)\n[ERROR] Failures:\n[ERROR]   CartTest.total:9 no",
        "shop.CartTest.total",
        Location("CartTest.java", 9),
    ),
    "eslint": (
        "/home/runner/work/shop/shop/src/a.js\n  1:5  error  'a' is never reassigned  prefer-const",
        None,
        Location("src/a.js", 1),
    ),
    "tsc behind a matcher": (
        "##[error]src/a.ts(4,7): error TS2322: Type 'a' is wrong.",
        None,
        Location("src/a.ts", 4),
    ),
    "gcc in Docker": ("#9 1.204 cart.c:1:19: error: 'x' undeclared", None, Location("cart.c", 1)),
}


@pytest.mark.parametrize(("log", "test", "location"), TOOLS.values(), ids=TOOLS)
def test_failed_tests_are_named_once_and_errors_are_placed(log, test, location):
    reading = read(log)
    assert (reading.failed_tests, reading.locations[0]) == ((test,) if test else (), location)
