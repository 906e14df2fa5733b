"""The contents of a repository's .cimend.toml, as an event carries them."""

import re
from enum import auto
from typing import Annotated

from msgspec import Meta, field

from cimend.core.values import LenientEnum, Value
from cimend.events.enums import Category, Mode

Percent = Annotated[int, Meta(ge=0, le=100)]
Positive = Annotated[int, Meta(ge=1)]
Pattern = Annotated[str, Meta(min_length=1, max_length=1000)]
Tries = Annotated[int, Meta(ge=1, le=3)]


class ForCategory(Value):
    """A `[category.NAME]` table, which takes the place of the general values."""

    mode: Mode | None = None
    confidence_threshold: Percent | None = None


class Commands(Value):
    setup: str | None = None
    test: str | None = None
    lint: str | None = None
    typecheck: str | None = None
    fix: str | None = None
    environment: dict[str, str] = field(default_factory=dict)


class Branches(LenientEnum):
    DEFAULT = auto()
    FEATURE = auto()  # those with a feature id
    OTHER = auto()


class Part(Commands):
    """One `[[checks]]` entry: a part of a monorepo."""

    job: str | None = None  # a glob on the job's name
    paths: tuple[str, ...] = ()  # everything under `directory`, if empty
    directory: str = "."


class Tool(Value):
    """A tool's own fix mode."""

    name: str
    fix: str  # a shell command; {files} stands for the files that the failure names
    when: str | None = None  # words of the failing command; by default, the name

    def __post_init__(self) -> None:
        if not self.fix.strip():
            raise ValueError("fix is empty")


class Role(LenientEnum):
    ERROR = auto()  # says what is wrong
    HINT = auto()  # may say so
    SUMMARY = auto()  # says only that something failed, so it is never the headline
    NOISE = auto()  # says nothing, whatever words it has


class Rule(Value):
    """A kind of line. Its patterns may name `file`, `line`, `code`, `message`, `test` and `suite`."""

    tool: str
    pattern: Pattern
    category: Category | None = None
    role: Role = Role.ERROR
    weight: Annotated[float, Meta(gt=0, le=12)] | None = None  # errors have 8 by default
    then: Pattern | None = None  # must match one of the next `within` lines
    detail: Pattern | None = None  # may match one of them, for the message
    place: Pattern | None = None  # may match one of them, for the file and the line
    within: Annotated[int, Meta(ge=1, le=200)] = 1
    above: Pattern | None = None  # must match an earlier line; the nearest counts
    seen: Pattern | None = None  # must match the failing command, or any line
    conclusive: bool = False  # no fault of the network nearby can explain it
    nested: bool = False  # the lines between it and `then` name inner suites
    brief: bool = False  # its test names give way to those of other rules
    example: str = ""


Globs = Annotated[tuple[Pattern, ...], Meta(max_length=200)]


class Ignore(Value):
    """What cimend is to leave alone."""

    branches: Globs = ()
    workflows: Globs = ()
    events: Globs = ()
    jobs: Globs = ()
    authors: Globs = ()
    labels: Globs = ()
    drafts: bool = False


class RepositorySettings(Commands):
    ignore: Ignore = Ignore()
    checks: tuple[Part, ...] = ()
    tools: tuple[Tool, ...] = ()
    issues: tuple[Branches, ...] = (Branches.DEFAULT, Branches.FEATURE)
    comments: bool = True
    rules: Annotated[tuple[Rule, ...], Meta(max_length=100)] = ()
    reports: Globs = ()  # the JUnit XML and SARIF files that `cimend run` reads, from the repository's root
    reports_of_passed_jobs: bool = False  # fetch those too from the provider, for their flaky tests
    borrow: tuple[str, ...] = ()  # more ignored paths that a local check needs
    commit_subject: str | None = None  # without these two, cimend follows what the repository's history and files show
    sign_off: bool | None = None

    mode: Mode | None = None
    confidence_threshold: Percent | None = None
    categories: tuple[Category, ...] | None = None
    push_changed_expectations: bool | None = None
    max_tries: Tries | None = None
    max_changed_files: Positive | None = None
    max_changed_lines: Positive | None = None
    max_tool_changed_files: Positive | None = None
    max_tool_changed_lines: Positive | None = None
    protected_paths: tuple[str, ...] = ()
    category: dict[Category, ForCategory] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.commit_subject is not None and (fault := _fault_of_subject(self.commit_subject)):
            raise ValueError(f"commit_subject: {fault}")


def _fault_of_subject(template: str) -> str | None:
    if not (template.strip() and template.isprintable() and len(template) <= 100):
        return 'write one line of at most 100 characters, such as "chore: {summary}"'
    if unknown := re.search(r"\{[^{}]*\}|[{}]", re.sub(r"\{(?:summary|Summary|job)\}", " ", template)):
        return f"{unknown[0]!r} is not one of {{summary}}, {{Summary}} and {{job}}"
    if skips := re.search(r"(?i)\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]", template):
        return f"take {skips[0]} out, since cimend learns from CI's next run whether a fix worked"
    return None
