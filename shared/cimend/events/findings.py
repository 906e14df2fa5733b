"""What cimend concluded: the reading of a log, the diagnosis and the route."""

from datetime import datetime

from msgspec.structs import replace

from cimend.core.values import Value
from cimend.events.enums import Action, Basis, Category, Complexity, Reason, Standing, Unproved
from cimend.events.ids import ForgeNumber, IssueNumber
from cimend.events.location import Location as Location
from cimend.events.test_results import TestResult

LineRange = tuple[int, int]

BY_RULES, BY_A_PERSON = "rules", "a person"


class Line(Value):
    number: int
    text: str


class Reading(Value):
    """What the rules make of a log. Lines count from 1."""

    fingerprint: str
    headline: Line | None = None
    excerpt: tuple[LineRange, ...] = ()  # most telling first
    evidence: tuple[Line, ...] = ()
    category: Category = Category.UNKNOWN
    confidence: int = 0
    tools: tuple[str, ...] = ()
    summary: str = ""
    errors: int = 0
    causes: tuple[str, ...] = ()  # a short hash of each, so that two failures can be compared error by error
    failed_tests: tuple[str, ...] = ()
    locations: tuple[Location, ...] = ()
    step: str = ""  # the failing one, as far as the log itself says
    command: str = ""
    left_out: LineRange | None = None  # of a log past the size limit
    passing: bool = False  # a transient fault of the network or the runner
    diff: tuple[Line, ...] = ()  # the start of the change that a formatter or a generator asks for
    # At most MAX_TESTS, failed ones first. Without a report, `failed_tests` may name tests that are not here.
    tests: tuple[TestResult, ...] = ()
    log_fingerprint: str = ""  # that of the log alone, if a report has added errors
    has_other_errors: bool = False  # besides failing tests, such as a package that does not compile
    guess: Category = Category.UNKNOWN  # from the error's wording or the command, where `category` is unknown
    basis: Basis = Basis.NONE
    why: tuple[str, ...] = ()  # the headline was chosen: each completes "The line …"

    @property
    def has_headline(self) -> bool:
        """Whether the log names an error. Logs that say only "exit code 1" share a fingerprint, whatever the cause."""
        return self.headline is not None

    @property
    def log_lines(self) -> str:
        numbers = [line.number for line in self.evidence]
        return f"L{min(numbers)}-L{max(numbers)}" if numbers else ""

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(location.path for location in self.locations))


class FixStrategy(Value):
    approach: str
    complexity: Complexity
    files_affected: tuple[str, ...] = ()


class Diagnosis(Value):
    category: Category
    root_cause: str
    confidence: int
    evidence: tuple[str, ...]
    fix_strategy: FixStrategy
    source: str = BY_RULES  # or the name of the model that answered, or a person who changed the category
    is_guess: bool = False  # no rule knows the output, and the category comes from its wording or the command

    @property
    def without_guess(self) -> "Diagnosis":
        """A guess is shown to people, but decides nothing: `npm test` may well run a linter."""
        return replace(self, category=Category.UNKNOWN, confidence=0, is_guess=False) if self.is_guess else self


class Usage(Value):
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None  # None if the price is unknown
    seconds: float


class Suppression(Value):
    """Why a failure is not its branch's own fault."""

    standing: Standing  # flaky, base_broken or outage
    why: str
    issue: IssueNumber | None = None  # where the cause is dealt with
    forge_number: ForgeNumber | None = None  # of that issue, if GitHub has it yet
    base: str = ""  # the branch that is broken


class SetAside(Value):
    """A known flaky test that failed beside real failures. Nothing is done about it."""

    test: str
    times: int  # that it has failed and then passed on one commit
    last: datetime


class Advice(Value):
    """Something that a person can do about a failure."""

    text: str  # a sentence, which may quote in backticks
    paste: str = ""
    language: str = "sh"  # of `paste`


class Route(Value):
    action: Action
    reason: Reason | None = None
    detail: str = ""
    advice: tuple[Advice, ...] = ()

    @property
    def is_tools_only(self) -> bool:
        """A route to fix that has a reason is for the free remedies alone. The reason says why Claude may not try."""
        return self.action is Action.FIX and self.reason is not None


class NotRun(Value):
    command: str
    why: str


class Gap(Value):
    """Something about a fix that its passing checks do not prove."""

    kind: Unproved
    detail: str


class PartialFix(Value):
    """What tools fixed of a failure that still needs a person. No check has passed on it."""

    patch: str  # digest
    file_count: int
    remaining: tuple[str, ...]  # what is still wrong
    patch_file: str | None = None  # where a local checkout has the patch


class CheckResult(Value):
    name: str
    command: str
    passed: bool
    seconds: float
    log: str  # digest
    failed_before: bool = False  # it fails as it did without the change, so it blocks nothing
    only_flakes: bool = False  # every time that it was run, it failed by tests that were set aside and by no others

    @property
    def blocks(self) -> bool:
        return not (self.passed or self.failed_before or self.only_flakes)
