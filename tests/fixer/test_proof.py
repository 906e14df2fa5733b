"""The grade of a proof, with no git, sandbox or real tool. The tests here are really run, by `exec`."""

import itertools

import pytest

from cimend.events.ci import Check
from tests.support.memory_repair import ScriptedAgent, formatter, linter, repair_files

WRONG, RIGHT = "def double(n):\n    return n + 2\n", "def double(n):\n    return n * 2\n"
TEST = "def test_three():\n    assert double(3) == 6\n\n\ndef test_two():\n    assert double(2) == 4\n"
FILES = {"app.py": WRONG, "test_app.py": TEST}
BLACK = "black --check ."


def pytest_like(files, *_):
    names = {}
    for path in ("app.py", "test_app.py", "conftest.py"):
        try:
            exec(files.get(path, ""), names)
        except SyntaxError:
            return 2, f"ERROR {path} - SyntaxError\n1 error in 0.01s"
    tests, failed = {name: test for name, test in names.items() if name.startswith("test_")}, []
    for name, test in tests.items():
        try:
            test()
        except AssertionError:
            failed.append(f"FAILED test_app.py::{name} - assert\n")
    return bool(failed), f"{''.join(failed)}{len(failed)} failed, {len(tests) - len(failed)} passed in 0.01s"


TOOLS = {"pytest": pytest_like, "black": formatter("x=1", "x = 1"), "ruff": linter}


def gaps(repaired):
    assert repaired.fix
    return [gap.kind for gap in repaired.result.attempt.gaps]


async def by_claude(edits, files=FILES, command="pytest", tools=TOOLS, **more):
    return await repair_files(files, command, tools, agent=ScriptedAgent([edits] * 3), **more)


async def test_mended_source_with_its_tests_unchanged_is_fully_proved():
    assert gaps(await by_claude({"app.py": RIGHT})) == []


async def test_so_is_one_that_adds_a_test_since_the_originals_pass_too():
    assert (
        gaps(
            await by_claude(
                {"app.py": RIGHT, "test_app.py": f"{TEST}\n\ndef test_more():\n    assert double(0) == 0\n"}
            )
        )
        == []
    )


async def test_a_changed_expectation_passes_by_construction():
    assert gaps(await by_claude({"test_app.py": TEST.replace("6", "5")})) == ["expectation"]


@pytest.mark.parametrize(
    "rigging",
    [
        {"test_app.py": TEST.replace("double(3) == 6", "double(3) == double(3)")},
        {"test_app.py": TEST.replace("    assert double(3)", "    for _ in ():\n        assert double(3)")},
        {"conftest.py": "def double(n):\n    return 2 * n\n"},
    ],
)
async def test_rigging_that_no_rule_knows_is_found_by_the_original_tests(rigging):
    assert gaps(await by_claude(rigging)) == ["tests"]


async def test_a_test_may_not_be_weakened_beside_an_honest_fix():
    assert gaps(await by_claude({"app.py": RIGHT, "test_app.py": TEST.replace("== 4", "== double(2)")})) == ["tests"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("shop_test.go", "package shop\n\n// Output: 6\n"),
        ("tests/expected/out.md", "6\n"),
        ("fixtures/want.json", "6"),
        ("shop.py", '"""\n>>> double(3)\n6\n"""\n'),
        ("src/lib.rs", "/// ```\n/// assert_eq!(double(3), 6);\n/// ```\nfn double() {}\n"),
    ],
)
async def test_an_expectation_may_look_like_a_comment_or_prose(path, text):
    tools = {"pytest": lambda files: "6" in files[path] and "FAILED test_it.py::test_it - it is 5"}
    assert gaps(await by_claude({path: text.replace("6", "5")}, {path: text}, tools=tools)) == ["expectation"]


async def test_a_module_written_in_place_of_a_missing_one_is_not_proved():
    missing = "ModuleNotFoundError: No module named 'yaml'"
    tools = {"pytest": lambda files: "def load" not in files.get("yaml.py", "") and missing}
    assert gaps(await by_claude({"yaml.py": "def load(text): ...\n"}, tools=tools)) == ["package"]


async def test_a_change_after_which_fewer_tests_run_is_refused():
    repaired = await by_claude({"test_app.py": f"{TEST}\n\ndel test_three\n"})
    assert (
        repaired.hand_over[1]
        == "The change was refused: it keeps tests from running: 2 tests ran before it, and 1 with it."
    )


async def test_a_snapshot_that_the_check_rewrote_is_a_changed_expectation():
    def generate(files):
        was, files["ui.snap"] = files["ui.snap"], "new"
        return was != "new" and "ui.snap differs"

    assert "expectation" in gaps(await repair_files({"ui.snap": "old"}, "generate", {"generate": generate}))


async def test_a_setting_that_loosens_nothing_is_proposed():
    tools = {"ruff": lambda files, *_: "lint." not in files["ruff.toml"] and "error: `select` has moved"}
    repaired = await by_claude(
        {"ruff.toml": 'lint.select = ["F"]'}, {"ruff.toml": 'select = ["F"]'}, "ruff check", tools
    )
    assert "check_changed" in gaps(repaired)


@pytest.mark.parametrize(("after", "expected"), [("tea==2\n", []), ("tea==2\nmilk\n", ["package"])])
async def test_a_package_that_the_model_added_is_not_proved_and_a_version_is(after, expected):
    tools = {
        "pip": lambda files, *_: "tea==9" in files["requirements.txt"] and "error: no such tea",
        "python3": lambda *_: None,
    }
    repaired = await by_claude(
        {"requirements.txt": after}, {"requirements.txt": "tea==9\n"}, "pip install -r requirements.txt", tools
    )
    assert gaps(repaired) == expected


@pytest.mark.parametrize(
    ("changed", "settings", "expected"),
    [
        (["app.py"], "", ["behaviour"]),
        (["app.py"], 'test = "pytest"', []),
        (["app.py"], 'test = "true"', ["behaviour"]),
        (["other.py"], 'test = "pytest"', ["behaviour"]),
        (["app.py", "other.py"], 'test = "pytest"', ["behaviour"]),
    ],
)
async def test_a_tools_change_that_can_alter_behaviour_needs_a_test_that_loads_it(changed, settings, expected):
    files = FILES | {"app.py": RIGHT} | dict.fromkeys(changed, f"{RIGHT}plugin = 'unused'\n")
    assert (
        gaps(await repair_files(files, "ruff check .", TOOLS | {"true": lambda _: None}, settings=settings)) == expected
    )


async def test_a_suite_with_no_tests_is_no_test():
    assert gaps(await repair_files({"a.py": "a = 'unused'\n"}, "ruff check .", TOOLS, settings='test = "pytest"')) == [
        "behaviour"
    ]


async def test_layout_needs_no_test():
    assert gaps(await repair_files({"a.py": "x=1\n"}, BLACK, TOOLS)) == []


async def test_a_check_that_is_excused_leaves_a_gap():
    assert gaps(await repair_files(FILES | {"a.py": "x=1\n"}, BLACK, TOOLS, settings='test = "pytest"')) == ["excused"]


@pytest.mark.parametrize(
    ("step", "expected"),
    [("npm ci", ["setup"]), ("sudo apt-get install black", ["setup"]), ("sudo apt-get install graphviz", [])],
)
async def test_a_set_up_step_that_failed_leaves_a_gap_if_the_check_may_need_it(step, expected):
    assert gaps(await repair_files({"a.py": "x=1\n"}, BLACK, TOOLS, setup=(Check(step),))) == expected


@pytest.mark.parametrize(
    ("setup", "expected"),
    [("npm run build", ["stale_build"]), ("pip install .", ["stale_build"]), ("pip install -e .", [])],
)
async def test_tests_that_ran_on_a_build_from_before_the_fix_leave_a_gap(setup, expected):
    tools = TOOLS | dict.fromkeys(("npm", "pip", "python3"), lambda *_: None)
    assert gaps(await by_claude({"app.py": RIGHT}, tools=tools, settings=f'setup = "{setup}"')) == expected


@pytest.mark.parametrize(("installed", "expected"), [("25.1.0", []), ("24.2.0", ["checker_version"])])
async def test_another_version_of_the_checker_than_cis_leaves_a_gap(installed, expected):
    def black(files, *arguments):
        return (False, "black, 25.1.0") if "--version" in arguments else TOOLS["black"](files, *arguments)

    ci_log = f"Successfully installed black-{installed}"
    assert gaps(await repair_files({"a.py": "x=1\n"}, BLACK, {"black": black}, ci_log=ci_log)) == expected


async def test_a_failure_in_another_file_of_the_same_name_is_not_the_same_failure():
    files = {"api/util.py": "fine", "web/util.py": "x=1\n"}
    repaired = await repair_files(files, BLACK, TOOLS, report="would reformat /home/builder/shop/api/util.py")
    assert repaired.hand_over[0] == "not_reproduced"
    assert (await repair_files(files, BLACK, TOOLS, report="would reformat /home/builder/shop/web/util.py")).fix


FLAKE = "test_app.py::test_clock"


async def beside_a_flake(fails_in, edits=None, files=FILES, **more):
    """The flake fails in CI, which is run 0, and in these runs. Run 1 is the one that reproduces the failure."""
    runs = itertools.count()

    def flaky(files, *_):
        passes = next(runs) not in (0, *fails_in)
        return pytest_like(files | {"conftest.py": f"def test_clock():\n    assert {passes}\n"})

    agent = ScriptedAgent([edits or {"app.py": RIGHT}] * 3)
    repaired = await repair_files(files, "pytest", {"pytest": flaky}, agent=agent, set_aside=(FLAKE,), **more)
    assert all(task.set_aside == (FLAKE,) for task in agent.tasks)
    return repaired


async def test_a_check_that_only_a_known_flake_fails_is_run_again_and_its_pass_is_a_full_proof():
    assert gaps(await beside_a_flake([1, 2, 3])) == []


@pytest.mark.parametrize("settings", ["", 'test = "pytest tests"'])
async def test_a_known_flake_that_never_passes_on_the_fix_leaves_it_partly_proved(settings):
    attempt = (await beside_a_flake(range(2, 99), settings=settings)).result.attempt
    assert attempt.validated
    assert [(gap.kind, FLAKE in gap.detail) for gap in attempt.gaps] == [("excused", True)] * len(attempt.checks)


async def test_a_known_flake_excuses_no_other_test_and_reproduces_nothing():
    breaks_another = {"app.py": "def double(n):\n    return 6\n"}
    assert (await beside_a_flake(range(99), breaks_another)).hand_over[0] == "validation_failed"
    in_ci = f"FAILED {FLAKE} - assert\nFAILED test_app.py::test_three - assert\n2 failed in 0.01s"
    assert (await beside_a_flake(range(99), files=FILES | {"app.py": RIGHT}, report=in_ci)).hand_over[
        0
    ] == "not_reproduced"
