"""What each of a person's commands does. None of them reaches past routing, the guard or validation."""

from collections.abc import Callable
from dataclasses import dataclass

from cimend.config import scope
from cimend.events import catalogue as ev
from cimend.events.enums import Category, Verb
from cimend.events.findings import BY_RULES, Diagnosis
from cimend.events.ids import IssueNumber
from cimend.projections.issue_state import Delivered, Fixing, Issue, Landed, Patch, PullRequest, Withdrawn
from cimend_analyzer.state import Occurrence, State, TrackedIssue

MAX_ISSUES = 100
HELP = (
    "The commands are `/cimend fix`, with a hint if you have one, `apply`, `reject`, `retry`, `ignore`, "
    f"and `category` with one of {', '.join(Category)}."
)


@dataclass(frozen=True)
class Subject:
    """An issue that a command is about, and its newest failure there."""

    command: ev.CommandGiven
    tracked: TrackedIssue
    seen: Occurrence

    @property
    def issue(self) -> Issue:
        return self.tracked.state

    @property
    def diagnosis(self) -> Diagnosis | None:
        return self.tracked.last.diagnosis if self.tracked.last else None

    def steered(self, category: Category | None = None, change: str | None = None) -> ev.FailureSteered:
        assert self.command.verb
        id = self.tracked.last.failure_id if self.tracked.last else self.seen.failure.failure_id
        verb, by, fingerprint = self.command.verb, self.command.by, self.seen.failure.job.fingerprint
        return ev.FailureSteered(id, self.issue.number, verb, by, category, fingerprint, change)

    def restarted(self, hint: str = "", patch: str | None = None) -> list[ev.AnyEvent]:
        # A model's diagnosis is kept, so that asking again cannot turn a security finding into something else.
        # The rules' diagnosis is not, since it may only have stood in for a model's.
        kept = self.diagnosis if self.diagnosis and self.diagnosis.source != BY_RULES else None
        failure, by, verb = self.seen.failure, self.command.by, self.command.verb
        again = ev.AnalysisRestarted(
            failure.failure_id, self.issue.number, failure, self.seen.filing, by, False, kept, verb, hint, patch
        )
        return [self.steered(), again]


Answer = list[ev.AnyEvent] | str  # what is done, or why not


def is_ready(state: State, command: ev.CommandGiven) -> bool:
    """A command waits until its failures are routed. Unless it stops a fix, it also waits for the fix to end."""
    busy = {filed.filing.issue for filed in state.filed.values()} - state.being_fixed
    if command.verb not in (Verb.IGNORE, Verb.REJECT, None):
        busy |= state.being_fixed
    return not any(_occurrence(state.issues[number], command) for number in busy if number in state.issues)


def answer(state: State, command: ev.CommandGiven) -> list[ev.AnyEvent]:
    known = (each.state for each in (*state.issues.values(), *state.closed))
    incident = next((each.number for each in known if each.incident and each.forge_number == command.number), None)
    subjects = [
        Subject(command, issue, seen)
        for _, issue in sorted(state.issues.items())
        if (seen := _occurrence(issue, command, incident))
    ]
    if command.verb is Verb.CATEGORY:
        subjects = [each for each in subjects if each.issue.is_open] or subjects
    if not command.verb:
        answers: list[Answer] = [HELP]
    elif incident and command.verb is not Verb.RETRY:
        answers = [
            "Here, `/cimend retry` runs all of its jobs again, and closing ends it. Say the rest on a pull request."
        ]
    elif command.verb is Verb.CATEGORY and len(subjects) > 1:
        answers = ["There are several failures here. Say it on the issue of the one that you mean."]
    else:
        answers = [_RULES[command.verb](subject) for subject in subjects[-MAX_ISSUES:]]
    done = [event for each in answers if isinstance(each, list) for event in each]
    refusals = [each for each in answers if isinstance(each, str)] or [
        "cimend has no open failure here. If its issue is closed, reopen that first."
    ]
    # Runs that may not be re-run are listed too, so that the reply can say why they were not.
    retried = subjects[-MAX_ISSUES:] if done and command.verb is Verb.RETRY else []
    failing = sorted((each.seen.failure.run for each in retried if each.issue.is_open), key=lambda run: run.attempt)
    runs = {run.id: run for run in failing}
    return [*done, ev.CommandAnswered(command, None if done else refusals[-1], tuple(runs.values()))]


def _occurrence(
    tracked: TrackedIssue, command: ev.CommandGiven, incident: IssueNumber | None = None
) -> Occurrence | None:
    issue = tracked.state
    is_its_fix = isinstance(issue.fix, PullRequest | Landed) and issue.fix.pull == command.number
    is_its_incident = incident and issue.suppression and issue.suppression.issue == incident
    if issue.forge_number == command.number or is_its_fix or is_its_incident:
        return tracked.newest
    here = [each for each in tracked.latest if (pull := each.failure.run.pull) and pull.number == command.number]
    return here[-1] if here else None


def fix(subject: Subject) -> Answer:
    offer = subject.issue.fix
    if isinstance(offer, PullRequest) and not (offer.fault or subject.command.argument):
        # Making it again would give the same change, so another job's failure has to be fixed on the pull request.
        state = "Another job fails on its fix, so say this on" if offer.is_failing else "A fix is ready in"
        return f"{state} #{offer.pull}. For a different fix, give a hint."
    return _nothing_to_fix(subject) or _unapproved_fork(subject) or subject.restarted(hint=subject.command.argument)


def apply(subject: Subject) -> Answer:
    offer = subject.issue.fix
    if isinstance(offer, PullRequest) and not offer.patch:
        return f"The fix is pull request #{offer.pull}; merge that."
    if not isinstance(offer, Patch | PullRequest) or not offer.patch:
        return "No patch is on offer."
    # Validating the patch again runs the fork's code.
    return _nothing_to_fix(subject) or _unapproved_fork(subject) or subject.restarted(patch=offer.patch)


def reject(subject: Subject) -> Answer:
    delivered = None if isinstance(subject.issue.fix, Withdrawn) else subject.issue.fix
    if not delivered and not isinstance(subject.issue.handling, Fixing):
        return "There is no fix to reject."
    return [subject.steered(change=delivered.change if delivered else None)]


def retry(subject: Subject) -> Answer:
    if why := scope.why_no_rerun(subject.seen.failure.run):
        return f"{why}." if why.startswith("cimend") else f"{why.capitalize()}."
    return [subject.steered()] if subject.issue.is_open else "It is resolved already."


def ignore(subject: Subject) -> Answer:
    return [subject.steered()] if subject.issue.is_open else "It is resolved already."


def category(subject: Subject) -> Answer:
    try:
        return [subject.steered(Category((subject.command.argument.split() or [""])[0].strip("`.")))]
    except ValueError:
        return f"The categories are {', '.join(Category)}."


_RULES: dict[Verb, Callable[[Subject], Answer]] = {
    Verb(rule.__name__): rule for rule in (fix, apply, reject, retry, ignore, category)
}


def _nothing_to_fix(subject: Subject) -> str | None:
    issue, last = subject.issue, subject.tracked.last
    if not issue.is_open:
        return "It is resolved already."
    if Category.SECURITY in (subject.diagnosis and subject.diagnosis.without_guess.category, subject.tracked.category):
        return "A security finding always needs a person."
    is_pushed = isinstance(issue.handling, Delivered) and isinstance(issue.fix, Landed)
    if is_pushed and last and last.run.commit == subject.seen.failure.run.commit:
        return "A fix has been pushed already, and CI has yet to answer."
    return None


def _unapproved_fork(subject: Subject) -> str | None:
    """An approval covers only the commit that the maintainer saw: the head, if its run had started by then."""
    run, command = subject.seen.failure.run, subject.command
    if run.fork and not (run.commit == command.head and run.created <= command.at):
        return "A fork is approved on its pull request, for one commit, once CI has failed on that commit."
    return None
