"""The enums that events use. Their values are stored, and are part of the published schema."""

from enum import auto

from cimend.core.values import LenientEnum


class Category(LenientEnum):
    LINT = auto()
    TEST = auto()
    COMPILE = auto()
    TYPE = auto()
    DEPENDENCY = auto()
    CONFIG = auto()
    DEPLOY = auto()
    INFRA = auto()
    SECURITY = auto()
    UNKNOWN = auto()


FIXABLE = (
    Category.LINT,
    Category.TEST,
    Category.COMPILE,
    Category.TYPE,
    Category.DEPENDENCY,
    Category.CONFIG,
)


class Basis(LenientEnum):
    """What the rules' category rests on."""

    KNOWN_TOOL = auto()  # a rule for the tool, in the failing step
    GENERAL_RULE = auto()  # a weaker rule, or one outside the failing step
    GUESS = auto()  # the error's wording, or the command
    NONE = auto()


class Complexity(LenientEnum):
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()


class Standing(LenientEnum):
    """How a failure relates to what the repository has seen before."""

    NEW = auto()
    DUPLICATE = auto()
    RETRY = auto()
    FIX_FAILED = auto()
    FLAKY = auto()
    BASE_BROKEN = auto()
    OUTAGE = auto()


class Label(LenientEnum):
    """How far an issue is from being resolved."""

    FIX_PENDING = "fix-pending"
    PENDING_MERGE = "pending-merge"
    FLAKY = "flaky"


class Closure(LenientEnum):
    """Why an issue was closed."""

    PASSED = auto()
    MERGED = auto()
    ABANDONED = auto()
    BY_PERSON = auto()
    CLEARED = auto()  # an outage, or a flake
    BRANCH_DELETED = auto()


class IssueAct(LenientEnum):
    CLOSED = auto()
    REOPENED = auto()
    LABELLED = auto()


class Action(LenientEnum):
    FIX = auto()
    RERUN = auto()
    ESCALATE = auto()


class Outcome(LenientEnum):
    PUSHED = auto()
    PROPOSED = auto()
    ESCALATED = auto()
    SUPERSEDED = auto()


class Proof(LenientEnum):
    FULL = auto()
    PARTIAL = auto()


class ProofLocation(LenientEnum):
    """Where the checks of a fix ran."""

    SERVER = auto()  # in the fixer's own clone
    JOB = auto()  # in the CI job that failed


class Unproved(LenientEnum):
    """Why a proof is partial."""

    EXPECTATION = auto()  # an expected value or a snapshot was changed
    TESTS = auto()  # tests were changed in another way, and the originals do not pass
    CHECK_CHANGED = auto()
    EXCUSED = auto()
    SETUP = auto()
    STALE_BUILD = auto()
    CHECKER_VERSION = auto()
    PACKAGE = auto()
    BEHAVIOUR = auto()


class Fault(LenientEnum):
    """How a fix that had passed validation turned out to be wrong."""

    FAILED_IN_CI = auto()
    BROKE_ANOTHER_JOB = auto()
    REVERTED = auto()


class OfferStatus(LenientEnum):
    """What has become of the pull request of a fix. One that a person closes is a rejection instead."""

    FAILING = auto()
    PASSING = auto()  # after it had been failing
    MERGED = auto()
    WITHDRAWN = auto()  # cimend is closing it, because another fix in it was rejected


class Trigger(LenientEnum):
    """Why cimend analyses an issue again without being asked."""

    SUPPRESSION_LIFTED = auto()
    FIX_WITHDRAWN = auto()


class Verb(LenientEnum):
    """What a person can tell cimend about a failure."""

    FIX = auto()
    APPLY = auto()
    REJECT = auto()
    RETRY = auto()
    IGNORE = auto()
    CATEGORY = auto()


class Mode(LenientEnum):
    PUSH = auto()
    PROPOSE = auto()


class Reason(LenientEnum):
    """Why cimend did not fix a failure."""

    DUPLICATE = auto()
    SUPERSEDED = auto()
    OUT_OF_SCOPE = auto()
    IGNORED = auto()
    BASE_BROKEN = auto()
    OUTAGE = auto()
    SECURITY = auto()
    FIX_FAILED = auto()
    FLAKY = auto()
    PASSING_FAULT = auto()
    REJECTED = auto()
    BAD_SETTINGS = auto()
    NOT_FIXABLE = auto()
    LOW_CONFIDENCE = auto()
    TOO_COMPLEX = auto()
    POLICY = auto()
    FORK = auto()
    BUDGET = auto()
    MODEL_FAILED = auto()
    DRY_RUN = auto()
    NO_STRATEGY = auto()
    NO_SANDBOX = auto()
    NOT_REPRODUCED = auto()
    GUARD_REFUSED = auto()
    VALIDATION_FAILED = auto()
    INTERNAL_ERROR = auto()
