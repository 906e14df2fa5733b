"""Logs of tools that no rule knows, and errors that a job survived."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest

from cimend.config.policy import Policy
from cimend.events.enums import Action, Category
from cimend.events.test_results import TestOutcome
from cimend.logs import ranker
from cimend.wording.diagnosis import verdict
from cimend_analyzer.route import Situation, route
from cimend_analyzer.rule_diagnosis import by_rules
from tests.support.logs import PYTEST, chatter, read


@pytest.mark.parametrize(
    "log",
    [
        "checking recipes\n{} lacks a licence header\n2 problems\n",
        "checking recipes\nmenu/{}: the price is not a number\nBuild failed\n",
        "WARNING - a link to {} is not found\nINFO - z.md has a link\nAborted with 1 warnings in strict mode!\n",
        "Checking shop.whl: FAILED\nERROR    the description cannot be shown\n         there is no target {}\n",
        f"{PYTEST}packing\ntar: {{}}: Cannot stat: No such file or directory\n",
        "reading {}\nUpload failed\n",
        "menu/{}\n  3:1  the price is too low  low-price\n\n1 problem\n",
        "tea.menu:1:1: warning: too sweet\n{}:9:1: warning: too sweet\nDone! Found 2 violations\n",
        "  1) the cart totals {}\n     Error: timeout of 2000ms exceeded\n",
    ],
)
def test_failures_with_one_summary_keep_their_own_fingerprints(log):
    green, black = (read(log.format(name).encode()) for name in ("green_tea.menu", "black_tea.menu"))
    assert green.fingerprint != black.fingerprint
    assert read((chatter(30) + log.format("green_tea.menu")).encode()).headline.text == green.headline.text


def test_the_specific_error_is_chosen_over_the_count_and_keeps_the_file_above_it():
    reading = read("menu/tea.menu\n  3:1  the price is too low  low-price\n\nThe check found 1 problem\n")
    assert reading.summary == "menu/tea.menu: 3:1  the price is too low  low-price"
    assert {line.number for line in reading.evidence} == {1, 2}


def test_the_last_words_before_the_summaries_are_the_headline_if_nothing_looks_like_an_error():
    summaries = "Build failed\nmake[1]: *** [all] Error 1\nmake: *** [all] Error 2\n"
    assert read("brewing v1.2\nThe menu needs a new printing\n" + summaries).headline.number == 2


def test_the_error_of_a_flake_is_never_the_headline():
    log = b"The kettle is off\nKettleTest > boils() FAILED\n    java.lang.AssertionError at KettleTest.java:9\n"
    assert read(log, flaky_tests=frozenset({"KettleTest.boils()"})).headline.number == 1


def test_nextests_own_reruns():
    reading = read((Path(__file__).parents[2] / "support/real_reports/nextest.txt").read_bytes())
    assert (reading.failed_tests, [test.name for test in reading.tests]) == (
        ("shop cart::total",),
        ["shop cart::clock"],
    )


def test_a_warning_beside_an_error_is_no_part_of_the_failure():
    error = "./a.menu\n  3:1  error  the price is too low  (price)\n"
    assert read(error + "\n./b.menu\n  1:1  warning  too sweet  (sugar)\n").fingerprint == read(error).fingerprint


def test_the_ranker_says_why_it_chose_a_line():
    reading = read(chatter(5) + "menu/tea.menu:3: the price is too low\n" + chatter(3, "tidy"))
    assert (reading.headline.number, len(reading.why)) == (6, 3)
    weights = {"starts with a file and a line": 2, "starts like at most 5 other lines": 1, "reports progress": -1}
    reasons = read("brewing\nmenu/tea.menu:3: the price is too low\n", weights=weights).why
    assert reasons == ("starts with a file and a line", "starts like no other lines")


def test_every_weight_is_for_a_cue_or_a_feature_that_still_exists():
    cues = tomllib.loads((files("cimend.logs") / "cues.toml").read_text("utf-8"))
    source = (files("cimend.logs") / "ranker.py").read_text("utf-8")
    for name in ranker.trained():
        own = re.sub(r"^(?:follows|precedes) a line that ", "", name)
        sayings = (own, re.sub(r"\bat most \d+|\bno\b", "{}", own, count=1))
        assert own in (*cues, "is empty") or any(saying in source for saying in sayings), name


ENDINGS = ("cp: cannot stat 'tea.ini': No such file or directory\n", "OverflowError: too much sugar\n")


@pytest.mark.parametrize(
    "before",
    [
        f"+ pytest tests/expected_to_break\n{PYTEST}+ python brew.py\n",
        f"{PYTEST}{chatter(30)}Traceback (most recent call last):\n",
        "ModuleNotFoundError: No module named 'sugar'\ncontinuing without it\n",
        f"ERROR: cannot reach the cache, retrying\n{chatter(40)}",
    ],
)
def test_an_error_that_the_step_survived_is_not_the_failure(before):
    one, other = (read((before + ending).encode()) for ending in ENDINGS)
    assert (one.headline.text, one.failed_tests) == (ENDINGS[0].strip(), ())
    assert one.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    "after",
    [
        chatter(30) + "subprocess.CalledProcessError: Command 'pytest' returned non-zero exit status 1.\n",
        "+ docker logs kettle\nLookupError: no such container\n",
        "- one\n+ two three\nLookupError: no such blend\n",
    ],
)
def test_what_only_follows_from_a_failure_does_not_replace_it(after):
    assert read((PYTEST + after).encode()).failed_tests == ("tests/test_cart.py::test_total",)


@pytest.mark.parametrize(
    ("flake", "name", "real"),
    [
        (
            "[ERROR] shop.KettleTest.boils -- Time elapsed: 1 s <<< FAILURE!\n{}[WARNING] Flakes:\n"
            "[WARNING] shop.KettleTest.boils\n[ERROR] Tests run: 2, Failures: 1, Flakes: 1\n",
            "shop.KettleTest.boils",
            "[ERROR] shop.CartTest.total -- Time elapsed: 1 s <<< FAILURE!\n",
        ),
        (
            "--- FAIL: TestBoils (0.1s)\n{}PASS shop/kettle.TestBoils (re-run 1) (0.1s)\n",
            "TestBoils",
            "--- FAIL: TestTotal (0.1s)\n",
        ),
        (
            "---- kettle::boils stdout ----\n{}   FLAKY 2/3 [   0.1s] shop kettle::boils\n",
            "kettle::boils",
            "---- cart::total stdout ----\n",
        ),
    ],
)
def test_a_test_that_passed_when_it_was_run_again_is_flaky_and_no_failure(flake, name, real):
    reading, alone = read(flake.format(real).encode()), read(real.encode())
    assert (reading.failed_tests, reading.fingerprint) == (alone.failed_tests, alone.fingerprint)
    assert [(test.name, test.outcome) for test in reading.tests] == [(name, TestOutcome.FLAKY)]


@pytest.mark.parametrize(
    "prefix", ["@shop/cart:check: ", "packages/cart verify: ", "cart: ", "[unit] ", "[0] ", "api_1     | ", "db-2  | "]
)
def test_a_known_runner_is_read_behind_any_prefix(prefix):
    reading, plain = read("".join(prefix + line for line in PYTEST.splitlines(True)).encode()), read(PYTEST)
    assert (reading.failed_tests, reading.headline.text) == (plain.failed_tests, prefix + plain.headline.text)


def test_one_error_in_two_packages_is_two_failures_but_in_two_replicas_is_one():
    cart, admin, replica = (
        read("".join(prefix + line for line in PYTEST.splitlines(True)).encode()).fingerprint
        for prefix in ("cart-1  | ", "admin-1  | ", "cart-2  | ")
    )
    assert admin != cart == replica


def test_a_flake_does_not_excuse_another_test_with_a_shorter_name_or_a_later_failure():
    log = "   FLAKY 2/2 [ 0.1s] shop cart::tests::total\n    FAIL [ 0.1s] shop tests::total\n"
    assert read(("test tests::total ... FAILED\n" + log).encode()).failed_tests[-1] == "shop tests::total"
    log = "--- FAIL: TestTotal\nPASS shop/tea.TestTotal (re-run 1)\n--- FAIL: TestTotal\n"
    assert read(log.encode()).failed_tests == ("TestTotal",)


def test_an_error_that_a_script_may_have_noted_for_later_still_tells_failures_apart():
    one, other = (
        read(f"+ mypy .\n{name}.py:1: error: Too sweet  [misc]\n+ rc=1\n+ pytest\n{PYTEST}+ exit 1\n".encode())
        for name in ("tea", "coffee")
    )
    assert one.fingerprint != other.fingerprint
    assert (one.has_other_errors, read(PYTEST).has_other_errors) == (True, False)


@pytest.mark.parametrize(
    ("command", "said", "category"),
    [
        ("./gradlew spotlessCheck", "It went wrong", Category.LINT),
        ("npm ci && npm run build && npm run test:unit", "It went wrong", Category.TEST),
        ("./scripts/deploy.sh --skip-tests", "It went wrong", Category.DEPLOY),
        ("make", "It went wrong", Category.COMPILE),
        ("make lint test", "It went wrong", Category.UNKNOWN),
        ("./tests/brew.sh", "It went wrong", Category.UNKNOWN),
        ("make test", "sh: 1: kettle: not found", Category.DEPENDENCY),
        ("make lint", "a.menu:1: expected a price but got a name", Category.LINT),
        (
            "git clone https://forge.example/shop",
            "fatal: Remote branch tea not found in upstream origin",
            Category.INFRA,
        ),
    ],
)
def test_the_category_of_unknown_output_is_guessed_from_its_wording_or_the_command(command, said, category):
    assert by_rules(read(f"{said}\n", command=command)).category is category


def test_a_steps_name_gives_the_category_if_its_command_does_not():
    assert read("[Pipeline] { (Type checks and typing)\n+ ./ci.sh\nIt went wrong\n").guess is Category.TYPE


def test_a_guess_is_called_one_and_does_not_keep_the_tools_from_trying():
    guessed = by_rules(read("a.menu is untidy\n", command="npm test"))
    assert verdict(guessed) == "probably a failing test, though cimend does not know the tool"
    routed = route(Situation(guessed, Policy(categories=(Category.LINT,), confidence_threshold=10)))
    assert (routed.action, routed.is_tools_only) == (Action.FIX, True)
