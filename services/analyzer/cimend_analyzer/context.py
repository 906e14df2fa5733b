"""What a model is shown of a failure, within a budget."""

import posixpath
import re
from collections.abc import Sequence

from cimend.events.findings import Reading
from cimend.forge.sources import SourceFiles
from cimend.llm import prompts
from cimend.logs.excerpt import numbered

CHARACTERS_PER_TOKEN = 3  # logs and code take more tokens than prose
MAX_FILES = 6
CI_FILES = {"circleci": ".circleci/config.yml", "jenkins": "Jenkinsfile"}


def of_log(reading: Reading, log: bytes, tokens: int) -> str:
    return prompts.data(
        "excerpt of the log, with line numbers", numbered(log, reading.excerpt), tokens * CHARACTERS_PER_TOKEN
    )


async def gather(sources: SourceFiles, log: bytes, attempts: Sequence[str], flakes: Sequence[str], tokens: int) -> str:
    """Each part may use a share of the budget that the earlier parts have left."""
    failure, parts = sources.failure, []
    run, check, reading = failure.run, failure.check, failure.reading
    room = tokens * CHARACTERS_PER_TOKEN

    def add(what: str, text: str, share: float) -> None:
        nonlocal room
        if (limit := int(room * share) - 300) > 0 and (part := prompts.data(what, text, limit)):
            parts.append(part)
            room -= len(part)

    about = f"job: {failure.job.title}\nstep: {failure.job.failed_step}\ncommand: {check.command if check else ''}"
    add("the job", about, 0.1)
    if flakes:
        parts.append(prompts.flaky_tests(flakes))
        room -= len(parts[-1])
    excerpt = numbered(log, reading.excerpt) if log else "\n".join(line.text for line in reading.evidence)
    add("excerpt of the log, with line numbers", excerpt, 0.6)
    add("earlier attempts at this issue", "\n".join(attempts), 0.2)
    add("the change under test", await sources.diff(), 0.4)
    ci_file = run.workflow if run.provider == "actions" else CI_FILES.get(run.provider)
    add(f"the CI configuration, {ci_file}", await sources.file(ci_file) if ci_file else "", 0.2)

    lines = {place.path: place.line for place in reversed(reading.locations)}
    named = re.findall(r"(?<![\w./-])([\w][\w./-]{0,200}\.[a-z]{1,5})[\":(]", excerpt)
    paths = list(dict.fromkeys([*reading.files, *named]))[:MAX_FILES]
    for position, path in enumerate(paths):
        beside = posixpath.normpath(posixpath.join(check.directory if check else ".", path))
        text = await sources.file(beside) or (await sources.file(path) if beside != path else "")
        share = 1 / (len(paths) - position)
        add(f"file {path}", _around(text, lines.get(path), int(room * share)), share)
    return "\n\n".join(parts)


def _around(text: str, line: int | None, characters: int) -> str:
    rows = [f"{number}: {row}" for number, row in enumerate(text.splitlines(), 1)]
    fits = sum(map(len, rows)) + len(rows) < characters
    return "\n".join(rows if fits else rows[max((line or 0) - characters // 150, 0) :])
