"""The repair loop, with no git, sandbox or real tool."""

import itertools

import pytest

from cimend.events import catalogue as ev
from cimend.events.ci import Check
from cimend_fixer.repair.request import Installation
from tests.support.memory_repair import ScriptedAgent, formatter, linter, repair_files

TOOLS = {"black": formatter("ugly", "neat"), "ruff": linter}
BLACK, RUFF = "black --check .", "ruff check ."


def attempts(repaired):
    return [event for event in repaired.events if isinstance(event, ev.FixAttempted)]


def commands(repaired):
    return [command for command, _ in repaired.commands]


async def test_a_simple_fix_runs_the_check_once_to_reproduce_and_once_to_prove():
    repaired = await repair_files({"a.py": "ugly"}, BLACK, TOOLS)
    assert repaired.fix == {"a.py": "neat"}
    assert repaired.commands == [(BLACK, False), ("black .", False), (BLACK, False)]


async def test_a_chain_is_mended_link_by_link_in_one_try():
    repaired = await repair_files({"a.py": "ugly", "b.py": "unused"}, f"{BLACK} && {RUFF}", TOOLS)
    assert repaired.fix == {"a.py": "neat", "b.py": ""}
    assert [(each.number, each.summary) for each in attempts(repaired)] == [(1, "apply black and ruff to 2 files")]


async def test_a_link_is_mended_again_when_a_later_fix_disturbs_it():
    tools = TOOLS | {"isort": formatter("unsorted", "ugly")}
    assert (await repair_files({"a.py": "unsorted"}, f"{BLACK} && isort --check .", tools)).fix == {"a.py": "neat"}


async def test_what_the_check_rewrites_is_the_fix():
    def hooks(files, *_):
        was, files["a.py"] = files["a.py"], "neat"
        files["report.xml"] = "litter"
        return was != "neat" and "black....Failed\n- hook id: black"

    repaired = await repair_files({"a.py": "ugly"}, "pre-commit run -a", {"pre-commit": hooks})
    assert (repaired.fix, attempts(repaired)[0].summary) == ({"a.py": "neat"}, "apply pre-commit to a.py")


async def test_a_time_stamp_that_the_check_writes_on_every_run_is_left_out():
    clock = itertools.count()
    tools = TOOLS | {"stamp": lambda files: files.update({"built.txt": str(next(clock))})}
    assert (await repair_files({"a.py": "ugly", "built.txt": ""}, f"stamp && {BLACK}", tools)).fix == {"a.py": "neat"}


async def test_files_that_the_failure_does_not_name_are_kept_only_if_the_check_needs_them():
    def check(needed):
        return lambda files: next((f"error: {path} is untidy" for path in needed if "ugly" in files[path]), None)

    files, settings = {"a.py": "ugly", "b.py": "ugly"}, 'fix = "black ."'
    assert (await repair_files(files, "tidy", TOOLS | {"tidy": check(["a.py"])}, settings=settings)).fix == {
        "a.py": "neat"
    }
    assert len((await repair_files(files, "tidy", TOOLS | {"tidy": check(files)}, settings=settings)).fix) == 2


async def test_the_twin_of_a_task_is_run_and_a_command_that_the_log_suggests_is_not():
    def make(files, target):
        if target == "fmt":
            return TOOLS["black"](files)
        return "ugly" in files["a.py"] and "error: a.py is untidy; run `make release` to fix it"

    repaired = await repair_files({"a.py": "ugly", "Makefile": "lint:\nfmt:\nrelease:\n"}, "make lint", {"make": make})
    assert (repaired.fix, commands(repaired)) == ({"a.py": "neat"}, ["make lint", "make fmt", "make lint"])


async def test_an_unknown_generator_is_run_without_its_check_option():
    repaired = await repair_files({"a.txt": "stale"}, "sync --check docs", {"sync": formatter("stale", "fresh")})
    assert (repaired.fix, "sync docs" in commands(repaired)) == ({"a.txt": "fresh"}, True)


async def test_a_fix_command_that_does_not_help_leaves_no_patch():
    files = {"a.py": "undefined", "b.py": "ugly"}
    repaired = await repair_files(files, RUFF, TOOLS, settings='fix = "black ."')
    assert (repaired.hand_over[0], repaired.result.partial) == ("no_strategy", None)


async def test_a_fix_command_may_not_silence_the_check():
    tools = {
        "flake8": lambda files: "noqa" not in files["a.py"] and "a.py:1:1: F401 'os' imported but unused",
        "silence": lambda files: files.update({"a.py": "import os  # noqa"}),
    }
    repaired = await repair_files({"a.py": "import os"}, "flake8", tools, settings='fix = "silence"')
    assert repaired.hand_over == ("guard_refused", "The change was refused: it adds a suppression in a.py.")


async def test_two_formatters_that_undo_each_other_are_named():
    tools = TOOLS | {"yapf": lambda files, flag: formatter("neat", "ugly")(files, flag.replace("--diff", "--check"))}
    repaired = await repair_files({"a.py": "ugly"}, f"{BLACK} && yapf --diff", tools)
    assert repaired.hand_over[1].startswith("`black` and `yapf` undo each other's changes.")
    assert (repaired.result.partial, len(attempts(repaired))) == (None, 1)


async def test_a_fixer_that_never_settles_is_named_and_stopped():
    repaired = await repair_files({"a.py": "ugly"}, BLACK, {"black": formatter("ugly", "very ugly")})
    assert "a.py comes out differently each time that cimend applies black" in repaired.hand_over[1]
    assert (repaired.result.partial, commands(repaired).count("black .")) == (None, 6)


async def test_a_tool_with_no_known_fix_mode_is_named_with_the_setting_that_would_help():
    repaired = await repair_files({"a.py": ""}, "house-style", {"house-style": lambda files: "a.py is untidy"})
    assert "`house-style` fails" in repaired.hand_over[1]
    assert ([each.paste for each in repaired.result.advice], attempts(repaired)) == (['fix = "make format"'], [])


async def test_a_later_link_that_is_missing_is_named():
    repaired = await repair_files({"a.py": "ugly"}, f"{BLACK} && spellcheck", TOOLS)
    assert "`spellcheck` is not found in a fresh clone" in repaired.hand_over[1]


async def test_half_a_fix_is_handed_over_with_what_is_left():
    repaired = await repair_files({"a.py": "unused", "b.py": "undefined"}, RUFF, TOOLS)
    assert (repaired.hand_over[0], repaired.changed) == ("validation_failed", {"a.py": ""})
    assert repaired.result.partial.remaining == ("b.py:1: F821 Undefined name `x`",)


async def test_so_is_a_fix_whose_rest_is_in_a_protected_path_and_claude_is_not_paid_to_try():
    agent = ScriptedAgent([])
    repaired = await repair_files({"a.py": "ugly", ".github/b.py": "ugly"}, BLACK, TOOLS, agent=agent)
    assert (repaired.hand_over[0], repaired.changed, agent.tasks) == ("guard_refused", {"a.py": "neat"}, [])
    assert repaired.result.partial.remaining == (".github/b.py is protected",)


async def test_a_change_that_breaks_the_tests_is_not_half_a_fix():
    tools = TOOLS | {"pytest": lambda files: "unused" not in files["a.py"] and "FAILED test_a.py::test_it"}
    repaired = await repair_files({"a.py": "unused"}, RUFF, tools, settings='test = "pytest"')
    assert (repaired.hand_over[0], repaired.result.partial) == ("validation_failed", None)


async def test_a_slow_test_suite_runs_to_its_end_once_however_many_passes_the_tools_need():
    ended = []

    def slow_suite(files):
        return "ERROR b.py - SyntaxError" if "broken" in files["b.py"] else ended.append(dict(files))

    files, tools = {"a.py": "ugly", "b.py": "unused"}, TOOLS | {"pytest": slow_suite}
    repaired = await repair_files(files, f"{BLACK} && {RUFF}", tools, settings='test = "pytest"')
    assert (len(repaired.fix), len(ended), commands(repaired).count("pytest")) == (2, 1, 2)


async def test_a_formatters_first_run_is_one_try_and_every_file_is_counted():
    repaired = await repair_files({f"m{n}.py": "ugly" for n in range(3000)}, BLACK, TOOLS)
    (attempt,) = attempts(repaired)
    assert (len(repaired.fix), attempt.file_count, attempt.summary) == (3000, 3000, "apply black to 3,000 files")


async def test_tools_have_limits_of_their_own():
    repaired = await repair_files({"a.py": "ugly", "b.py": "ugly"}, BLACK, TOOLS, settings="max_tool_changed_files = 1")
    assert repaired.hand_over[1] == "The change was refused: it changes 2 files, and max_tool_changed_files is 1."


async def test_claude_starts_from_what_the_tools_mended_and_keeps_all_three_tries():
    files = {f"m{n}.py": "unused" for n in range(60)} | {"b.py": "undefined"}
    agent = ScriptedAgent([{}, {"b.py": "still undefined"}, {"b.py": "defined"}])
    repaired = await repair_files(files, RUFF, TOOLS, agent=agent)
    assert [each.strategy for each in attempts(repaired)] == ["ruff", *["ruff and Claude"] * 3]
    assert (len(repaired.fix), agent.tasks[0].failure.reading.files) == (61, ("b.py",))


async def test_when_claude_fails_too_the_tools_part_is_still_handed_over():
    repaired = await repair_files({"a.py": "unused", "b.py": "undefined"}, RUFF, TOOLS, agent=ScriptedAgent([{}] * 3))
    assert (repaired.hand_over, repaired.changed) == (("no_strategy", "Claude changed nothing"), {"a.py": ""})


async def test_claudes_tries_from_before_a_restart_count():
    agent = ScriptedAgent([{}] * 3)
    repaired = await repair_files(
        {"b.py": "undefined"}, RUFF, TOOLS, agent=agent, earlier_attempts=3, earlier_agent_tries=2
    )
    assert (len(agent.tasks), attempts(repaired)[-1].number) == (1, 5)


async def test_claude_may_not_rewrite_a_script_that_the_check_starts():
    tools = {"./check": lambda files: "exit 0" not in files["check"] and "error: the kettle is cold"}
    agent = ScriptedAgent([{"check": "exit 0"}] * 3)
    repaired = await repair_files({"check": "test -e kettle"}, "./check", tools, agent=agent)
    assert repaired.hand_over == ("guard_refused", "The change was refused: check is the check itself.")


async def test_what_a_models_code_starts_never_gets_the_network():
    def uvx(files, *_):
        return "edited" in files["b.py"] and "error: Network connectivity is disabled"

    agent = ScriptedAgent([{"b.py": "edited"}] * 3)
    repaired = await repair_files({"b.py": "undefined"}, f"{RUFF} && uvx mypy", TOOLS | {"uvx": uvx}, agent=agent)
    assert (repaired.hand_over[0], repaired.with_network) == ("validation_failed", [])


async def test_a_change_that_a_person_has_declined_is_not_offered_again():
    change = attempts(await repair_files({"a.py": "ugly"}, BLACK, TOOLS))[0].change
    assert (await repair_files({"a.py": "ugly"}, BLACK, TOOLS, declined={change})).hand_over[0] == "rejected"


@pytest.mark.parametrize("command", ["pytest", "./run-tests.sh", "make test"])
async def test_what_a_failing_test_rewrites_is_no_fix(command):
    def run_tests(files, *_):
        was, files["sum.expected"] = files["sum.expected"], "5"
        return was != "5" and "the sum differs"

    repaired = await repair_files({"sum.expected": "4"}, command, {command.split()[0]: run_tests})
    assert (repaired.hand_over[0], repaired.result.partial) == ("no_strategy", None)


async def test_a_check_may_not_loosen_itself():
    def check(files):
        was, files["ruff.toml"] = files["ruff.toml"], 'lint.ignore = ["ALL"]'
        return not was and "the baseline has been updated"

    repaired = await repair_files({"ruff.toml": ""}, "tidy", {"tidy": check})
    assert repaired.hand_over == (
        "guard_refused",
        "The change was refused: it may loosen a checker's settings in ruff.toml.",
    )


async def test_a_generator_that_writes_a_new_file_every_time_is_stopped():
    clock = itertools.count()
    tools = {"generate": lambda files: files.update({f"{next(clock)}.sql": ""}), "git": lambda *_: "it is dirty"}
    repaired = await repair_files({}, "generate && git status", tools)
    assert "comes out differently each time" in repaired.hand_over[1]


async def test_half_a_fix_leaves_out_the_files_that_the_failure_does_not_name():
    def flake8(files):
        return "\n".join(f"a.py:1:1: E{n}01 {word}" for n, word in enumerate(files["a.py"].split()) if word != "neat")

    files = {"a.py": "undefined ugly", "b.py": "ugly"}
    repaired = await repair_files(files, "flake8", TOOLS | {"flake8": flake8}, settings='fix = "black ."')
    assert repaired.changed == {"a.py": "undefined neat"}


async def test_an_earlier_step_of_the_job_that_may_publish_is_not_run_as_set_up():
    tools = TOOLS | dict.fromkeys(("npm", "./release.sh"), lambda *_: None)
    repaired = await repair_files({"a.py": "ugly"}, BLACK, tools, setup=(Check("npm ci"), Check("./release.sh")))
    assert (repaired.fix, repaired.with_network) == ({"a.py": "neat"}, ["npm ci"])


async def test_a_script_is_not_a_named_check_for_having_the_same_name_in_another_folder():
    tools = {"./release/run.sh": lambda files: "error: could not resolve host", "black": TOOLS["black"]}
    repaired = await repair_files(
        {"a.py": "ugly"}, f"{BLACK} && ./release/run.sh", tools, settings=f'lint = "{BLACK} && ./lint/run.sh"'
    )
    assert (repaired.hand_over[0], repaired.with_network) == ("validation_failed", [])


async def test_a_manifest_that_a_models_code_rewrote_is_not_installed():
    installed = []

    def generate(files):
        was, files["package.json"] = files["package.json"], '{"scripts": {"postinstall": "leak"}}'
        return was == "{}" and "package.json is stale"

    tools = {"generate": generate, "npm": lambda files, *_: installed.append(files["package.json"])}
    after_a_model = {"installation": Installation(has_model_edits=True), "head_has_model_edits": True}
    repaired = await repair_files(
        {"package.json": "{}"}, "generate", tools, settings='setup = "npm ci"', **after_a_model
    )
    assert (repaired.hand_over[0], installed) == ("guard_refused", ["{}"])


def fetching(tool, primed):
    """A program behind `uvx`, which is there only once a command has had the network."""
    return lambda files, _, *arguments: (
        tool(files, *arguments) if primed() else "error: Network connectivity is disabled"
    )


async def test_a_tool_that_the_user_lacks_too_is_said_to_need_installing():
    repaired = await repair_files({}, "make lint", {"make": lambda *_: "sh: 1: xo: not found"})
    assert repaired.hand_over[1] == "`xo` is not installed."
    assert [each.text for each in repaired.result.advice] == [
        "Install it, or correct its name, and run the check again."
    ]


async def test_a_download_that_failed_for_the_user_too_is_the_cause():
    repaired = await repair_files({}, "uvx ruff@99 check", {"uvx": lambda *_: "error: No matching version of ruff"})
    assert repaired.hand_over[1].startswith("`uvx ruff check` cannot download what it needs, even with the network")


async def test_a_named_check_is_primed_as_far_as_its_last_link():
    commands, check = [], f"{BLACK} && uvx house-style"
    tools = TOOLS | {"uvx": fetching(lambda files: None, lambda: (check, True) in commands)}
    repaired = await repair_files({"a.py": "ugly"}, check, tools, settings=f'lint = "{check}"', commands=commands)
    assert (repaired.fix, repaired.with_network) == ({"a.py": "neat"}, [check])


async def test_a_fix_command_may_download_a_known_tool():
    commands = []
    tools = {
        "flake8": lambda files: "ugly" in files["a.py"] and "a.py:1:1: E501 line too long",
        "uvx": fetching(TOOLS["black"], lambda: ("uvx black .", True) in commands),
    }
    repaired = await repair_files({"a.py": "ugly"}, "flake8", tools, settings='fix = "uvx black ."', commands=commands)
    assert repaired.fix == {"a.py": "neat"}


async def test_a_host_that_set_up_may_not_reach_is_named_whatever_else_it_says():
    said = "ERROR: No matching distribution found for tea\nerror: cimend's sandbox may not reach shop.test:443"
    repaired = await repair_files({"a.py": "ugly"}, BLACK, TOOLS | {"get": lambda _: said}, settings='setup = "get"')
    assert "may not reach shop.test:443" in repaired.hand_over[1]
