"""Where each step of a log starts and ends, and which of them failed."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from cimend.logs import action, patterns
from cimend.logs.text import Log

MAX_MARKERS = 20_000
MAX_COMMON = 300  # prompts and annotations in a block: they must not crowd out the steps' edges
MAX_COMMAND_LINES = 200

_MARKERS = (
    r"(?m)^(?:##\[(?:group\]Run |error\])|Post job cleanup\.|Cleaning up orphan processes"
    r"|\$ \S|The command \"|Done\. Your build|Your build has been stopped"
    r"|\[Pipeline\] |Build step '|Finished: [A-Z_]+$|Failed in branch |Stage \".*\" skipped|\[.+\] \$ "
    r"|#!/|====>> |Exited with code |Too long with no output)"
)
_TRAVIS_END = re.compile(r'The command "(.*?)(?:" (?:failed and )?exited with (\d+).*|" failed.*)?$')

_CLEAN_UP = re.compile(r"\b(?:post|clean ?(?:up)?|tear ?down|finally|notify)\b", re.IGNORECASE)

Markers = Sequence[tuple[int, str]]


@dataclass(frozen=True)
class Step:
    first: int
    last: int
    name: str = ""
    command: str = ""
    output: int = 0  # where its output starts, after the provider's echo of its script


@dataclass(frozen=True)
class Layout:
    failing: Step
    also_failing: Sequence[Step] = ()
    echoes: Sequence[tuple[int, int]] = field(
        default=()
    )  # scripts that the provider printed, and what cimend's Action adds

    def relevance(self, number: int) -> float:
        """How much a line counts, by the step that it is in."""
        index = bisect_right(self.echoes, number, key=lambda echo: echo[0]) - 1
        if index >= 0 and number <= self.echoes[index][1]:
            return 0.05
        if self.failing.first <= number <= self.failing.last:
            return 1
        if any(step.first <= number <= step.last for step in self.also_failing):
            return 0.55
        return 0.25 if number < self.failing.first else 0.15


def lay_out(log: Log, hint: int | None = None) -> Layout:
    """Finds the log's steps. `hint` is a line in the failing step, if the provider has said which step failed."""
    markers = list(deque(_markers(log), MAX_MARKERS))
    readers: tuple[Callable[[Log, Markers], Layout | None], ...] = (_actions, _travis, _jenkins, _circleci)
    layout = next((found for read in readers if (found := read(log, markers))), None) or _terminal(log, markers)
    steps = [layout.failing, *layout.also_failing]
    chosen = next((step for step in steps if hint and step.first <= hint <= step.last), layout.failing)
    return Layout(chosen, [step for step in steps if step is not chosen][:50], layout.echoes)


def _markers(log: Log) -> Iterator[tuple[int, str]]:
    for block in log.blocks:
        number, position = block.first, 0
        common = 0
        for match in patterns.compile(_MARKERS).finditer(block.data):
            start = match.span()[0]
            is_common = block.data.startswith((b"$ ", b"##[error]"), start)
            common += is_common
            if is_common and common > MAX_COMMON and not block.data.startswith(b"##[error]Process", start):
                continue
            number += block.data.count(b"\n", position, start)
            position = start
            yield number, block.data[start : start + 400].partition(b"\n")[0].decode(errors="replace")


def _lines(log: Log, first: int, until: Callable[[str], bool]) -> list[str]:
    texts = map(log.text, range(first, min(first + MAX_COMMAND_LINES, log.count + 1)))
    return list(takewhile(lambda text: not until(text), texts))


def _actions(log: Log, markers: Markers) -> Layout | None:
    starts = [n for n, text in markers if text.startswith(("##[group]Run ", "Post job cleanup", "Cleaning up orphan"))]
    errors = [(n, text) for n, text in markers if text.startswith("##[error]")]
    if not starts and not errors:
        return None
    starts = sorted({1, *starts})

    def step(index: int) -> Step:
        first, last = starts[index], starts[index + 1] - 1 if index + 1 < len(starts) else log.count
        title = next((title for n, title in reversed(log.titles) if n <= first and title != "UNKNOWN STEP"), "")
        header = log.text(first).removeprefix("##[group]")
        if not header.startswith("Run "):
            return Step(first, last, title, output=first)
        echo = _lines(log, first + 1, lambda text: text.startswith("##[endgroup]"))
        script = list(takewhile(lambda text: not text.startswith("shell: "), echo))
        command = "\n".join(script) if len(script) < len(echo) else ""  # an action has no shell
        if wrapped := action.check_in("\n".join([log.text(first), *echo])):
            command, header = wrapped[0], "Run " + wrapped[0].partition("\n")[0]
        return Step(first, last, title or header, command, min(first + len(echo) + 2, last))

    def index_of(number: int) -> int:
        return bisect_right(starts, number) - 1

    # A problem matcher can print an error in a step that passes, so an exit status counts for more.
    ends = re.compile("exit code \\d|canceled|timed out|shutdown signal")
    exited = [index_of(n) for n, text in errors if ends.search(text) or _ends_an_action(log, n, starts)]
    failed = list(dict.fromkeys([*exited, *(index_of(n) for n, _ in reversed(errors))]))[:50]
    helpers = [n for n in failed if action.is_helper("\n".join(map(log.text, range(starts[n], starts[n] + 4))))]
    failed = [n for n in failed if n not in helpers]
    if not failed:
        ran = [index for index, n in enumerate(starts) if log.text(n).startswith("##[group]Run ")]
        failed = ran[-1:] or [0]
    headers = [n for n in starts if log.text(n).startswith("##[group]Run ")][-500:]
    echoes = [(n, n + len(_lines(log, n + 1, lambda text: text.startswith("##[")))) for n in headers]
    echoes += [(each.output, each.last) for each in map(step, helpers)]
    # `cimend repair` ends with an annotation that repeats the headline.
    echoes += [(n, n) for n, text in errors if log.text(n - 1).startswith("cimend: ") and "Process comp" not in text]
    first, *others = map(step, failed)
    return Layout(first, others, sorted(echoes))


def _ends_an_action(log: Log, number: int, starts: Sequence[int]) -> bool:
    """An action, unlike a script, prints no exit status: its error is its last line."""
    first = starts[bisect_right(starts, number) - 1]
    is_last = number == log.count or number + 1 in starts
    return is_last and bool(re.fullmatch(r"##\[group\]Run \S+/\S+", log.text(first)))


def _travis(log: Log, markers: Markers) -> Layout | None:
    if not any(re.match(r'Done\. Your build|Your build has been st|The command ".*exited with', t) for _, t in markers):
        return None
    steps: list[Step] = []
    prompts: list[tuple[int, str]] = []
    for number, text in markers:
        if text.startswith("$ "):
            prompts.append((number, text[2:]))
        elif (ended := _TRAVIS_END.match(text)) and "failed. Retrying" not in text and " failed 3 times" not in text:
            command = ended[1].removeprefix("eval ").strip()
            status = ended[2] or _status_of_long_command(log, number)
            own = [prompt for prompt in prompts if prompt[1][:30].strip() == command[:30].strip()] or prompts
            first = own[-1][0] if own else steps[-1].last + 1 if steps else 1
            if status and int(status):
                steps.append(Step(first, number, command, command, first + 1))
            prompts = []
    if not steps:
        # It was stopped from outside, or failed in a phase that prints no status.
        first, command = prompts[-1] if prompts else (1, "")
        steps = [Step(first, log.count, command, command, first + 1)]
    return Layout(steps[0], steps[1:])


def _status_of_long_command(log: Log, number: int) -> str | None:
    found = re.search(r'" (?:failed and )?exited with (\d+)', "\n".join(map(log.text, range(number, number + 60))))
    return found[1] if found else None


def _jenkins(log: Log, markers: Markers) -> Layout | None:
    if not any(text.startswith(("[Pipeline] ", "Finished: ", "Build step '")) for _, text in markers):
        return None
    stages = [(n, text[14:-1]) for n, text in markers if text.startswith("[Pipeline] { (")]
    if not stages:
        end = next((n for n, text in markers if re.match("Build step '.*' (marked|changed)", text)), log.count)
        first = max((n for n, text in markers if n < end and re.match(r"\[.+\] \$ ", text)), default=1)
        name = log.text(end).split("'")[1] if log.text(end).startswith("Build step '") else ""
        return Layout(Step(first, end, name, _last_traced(log, first, end), first), [Step(end, log.count)])

    skipped = {text.split('"')[1] for _, text in markers if text.startswith('Stage "')}
    ran = [stage for stage in stages if stage[1] not in skipped and not _CLEAN_UP.search(stage[1])] or stages
    branch = next((text[17:] for _, text in markers if text.startswith("Failed in branch ")), None)
    first, name = next((stage for stage in ran if stage[1] == f"Branch: {branch}"), ran[-1])
    # Parallel branches print into one another, so the whole of their stretch counts.
    ending = "[Pipeline] // parallel" if branch else "[Pipeline] // stage"
    last = next((n for n, text in markers if n > first and text == ending), log.count)
    name = name.removeprefix("Branch: ")
    closing = next((n for n, text in markers if text == "[Pipeline] End of Pipeline"), log.count)
    command = "" if branch else _last_traced(log, first, last)
    return Layout(Step(first, last, name, command, first + 1), [Step(closing, log.count)])


def _last_traced(log: Log, first: int, last: int) -> str:
    """Jenkins runs scripts with `sh -xe`, so the last command that was echoed is the one that failed."""
    traced = (log.line(n) for n in range(last, max(first, last - 100_000) - 1, -1))
    return next((line[2:].decode(errors="replace") for line in traced if line.startswith(b"+ ")), "")


def _circleci(log: Log, markers: Markers) -> Layout | None:
    end = next(
        (n for n, text in markers if re.match("Exited with code (exit status )?[1-9]|Too long with no", text)),
        0,
    )
    if not end:
        return None
    titled = max(((n, text[7:]) for n, text in markers if n < end and text.startswith("====>> ")), default=(1, ""))
    shell = max((n for n, text in markers if titled[0] <= n < end and re.match(r"#!/\S+( -|$)", text)), default=0)
    # Nothing marks the end of the echoed script but, usually, an empty line.
    script = _lines(log, shell + 1, lambda text: not text) if shell else []
    command = "\n".join(script if shell + len(script) < end - 1 and len(script) < 20 else script[:1])
    first = titled[0] if titled[1] or not shell else shell
    return Layout(Step(first, end, titled[1] or command.partition("\n")[0], command, max(first, shell + 2)))


def _terminal(log: Log, markers: Markers) -> Layout:
    # Tools echo their own sub-commands after a "$" too, so a prompt names the command but divides nothing.
    command = next((text[2:] for _, text in reversed(markers) if text.startswith("$ ")), "")
    return Layout(Step(1, log.count, command, command, 1))
