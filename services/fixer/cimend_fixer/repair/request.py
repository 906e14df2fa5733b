"""The request for a repair, and its result."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from cimend.config.policy import Policy
from cimend.events.catalogue import FixAttempted
from cimend.events.enums import Reason
from cimend.events.findings import Advice, PartialFix, Reading
from cimend.events.ids import FailureId
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.runs import Run


@dataclass
class Installation:
    """What has been installed in a worktree. The repairs of one run share it."""

    tree: str = ""  # the tree whose manifests it was installed from
    set_up: set[str] = field(default_factory=set)  # the commands that have run
    primed: set[str] = field(default_factory=set)
    cached: set[str] = field(default_factory=set)  # those of `set_up` that a cache stood in for
    revision: int = 0  # increases with every change, which invalidates the cached results of checks
    has_model_edits: bool = False  # once it is set, no command that a check starts is trusted with the network


@dataclass(frozen=True)
class Request:
    failure_id: FailureId
    plan: Plan
    reported: Reading
    policy: Policy = Policy()
    declined: Collection[str] = ()  # the changes that people have turned down
    wants_another_change: bool = False  # a person has asked for a fix in place of a declined one
    ci_log: str | None = None  # the digest of the failed job's log, if it ran on another machine
    offer: str | None = None  # the digest of a patch that a person has said to apply
    earlier_attempts: int = 0  # made before a restart
    earlier_agent_tries: int = 0
    fixed_before: Sequence[Plan] = ()  # the run's other failures that the head fixes, which must stay fixed
    is_uncommitted: bool = False  # the base is a checkout's work in progress
    head_has_model_edits: bool = False
    lacks_merge: bool = False  # CI tested a merge with the base, which could not be had
    first_run: Run | None = None  # of the failing check, where it has just run on these very files
    set_aside: Sequence[str] = ()  # known flaky tests that failed beside the real ones
    further_checks_seconds: float = 120
    installation: Installation = field(default_factory=Installation)


@dataclass(frozen=True)
class Fixed:
    tree: str
    attempt: FixAttempted


@dataclass(frozen=True)
class NotFixed:
    reason: Reason
    detail: str
    partial: PartialFix | None = None
    partial_tree: str | None = None
    advice: tuple[Advice, ...] = ()


Result = Fixed | NotFixed
