"""Given these events, when this happens, then these follow: the services' decisions, with no bus."""

from collections import Counter
from datetime import timedelta

from cimend.bus.contracts import Decision, Task
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend_analyzer import due as analyzer_due
from cimend_analyzer import evolve as analyzer
from cimend_detector import evolve as detector
from cimend_detector.decide import decide
from cimend_fixer import evolve as fixer
from cimend_reporter import due as reporter_due
from cimend_reporter import evolve as reporter
from cimend_reporter.wording.issue import progress
from cimend_reporter.wording.parts import Links
from tests.support.builders import START, entry


class History:
    def __init__(self, *events, **settings):
        self.settings = Settings(**{"settle_seconds": 0, "burst_seconds": 0, "repositories": ("*",)} | settings)
        self.folds = {fold.service: fold for fold in (detector.FOLD, analyzer.FOLD, fixer.FOLD, reporter.FOLD)}
        self.states = {name: fold.initial for name, fold in self.folds.items()}
        self.now = START
        self.heard = lambda entry: None
        for event in events:
            self.when(event)

    def when(self, event, time=None, *, analyse=True):
        """The events that the detector and the analyzer answer with."""
        self.now = time or self.now
        cause = entry(event, time=self.now)
        is_input = isinstance(event, detector.FOLD.reads)
        answers = decide(self.settings, self.states["detector"], cause) if is_input else []
        for each in (cause, *(entry(answer, time=self.now, cause=cause.id) for answer in answers)):
            self._fold(each)
        return Answers(answers + (self.analyse() if analyse else []))

    def wait(self, *, analyse=True, **time):
        self.now += timedelta(**time)
        return Answers(self.analyse() if analyse else [])

    def analyse(self):
        answers = []
        while decisions := [event for v in self.analysis_due() if isinstance(v, Decision) for event in v.events()]:
            for decision in decisions:
                self._fold(entry(decision, time=self.now))
            answers += decisions
        return answers

    def reporting_due(self):
        """The reporter's tasks, once it has recorded what takes no I/O."""
        while True:
            due = list(reporter_due.due(self.settings, self.states["reporter"], self.now))
            if not (events := [event for each in due if isinstance(each, Decision) for event in each.events()]):
                return [each.work for each in due if isinstance(each, Task)]
            for event in events:
                self.when(event)

    def show_all(self):
        """As the reporter would record it, with GitHub numbering issues as cimend does."""
        state = self.states["reporter"]
        for issue, unshown in state.unshown_issues.items():
            closed = state.issues[issue].state.closure is not None
            self.when(ev.IssueShown(issue, unshown.revision, issue, state.issues[issue].labels, closed))
        for pull, unshown in state.unshown_pulls.items():
            self.when(ev.CommentShown(pull, unshown.revision))

    def settle(self, *news):
        """All of it arrives within the settling time, which then passes."""
        answers = [answer for event in news for answer in self.when(event)]
        return Answers(answers + self.wait(seconds=self.settings.settle_seconds))

    def to_report(self, kind):
        return [work for work in self.reporting_due() if isinstance(work, kind)]

    def analysis_due(self):
        return list(analyzer_due.due(self.settings, self.states["analyzer"], self.now))

    def _fold(self, each):
        self.heard(each)
        for name, fold in self.folds.items():
            if isinstance(each.event, fold.reads) or each.subject.startswith(f"{fold.family}."):
                self.states[name] = fold.evolve(self.states[name], each)

    @property
    def cancellations(self):
        """For each fix that is under way, oldest first: why it is no longer wanted, or None."""
        state = self.states["fixer"]
        return [state.cancellation(order) for order in sorted(state.orders.values(), key=lambda order: order.position)]

    def progress(self, issue=1):
        """What GitHub's issue says of it."""
        return progress(self.states["reporter"].issues[issue], None, Links())

    @property
    def issues(self):
        """Each issue as a person would see it."""
        issues, numbers = self.states["detector"].issues, range(1, self.states["detector"].opened + 1)
        return {n: ("closed" if issues[n].closed_at else "open", issues[n].label) for n in numbers}


class Answers(list):
    def one(self, *kinds):
        (only,) = [event for event in self if isinstance(event, kinds)]
        return only

    def all(self, kind):
        return [event for event in self if isinstance(event, kind)]

    @property
    def reasons(self):
        """How many failures were given each reason; None for a fix."""
        return Counter(
            [each.route.reason for each in self.all(ev.AnalysisCompleted)]
            + [each.reason for each in self.all(ev.AnalysisSkipped)]
        )

    @property
    def filing(self):
        return self.one(ev.RetryEvaluated)

    @property
    def analysis(self):
        return self.one(ev.AnalysisCompleted, ev.AnalysisSkipped)
