"""One repository's history, run again through the detector and the analyzer. It does no I/O."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Decision
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import Action, Outcome, Reason
from cimend.events.findings import Diagnosis
from cimend.events.ids import IssueNumber
from cimend_analyzer import due as analysing
from cimend_analyzer import evolve as analyzer
from cimend_analyzer.case import Case
from cimend_detector import evolve as detector
from cimend_detector.decide import decide

Answer = ev.AnalysisCompleted | ev.AnalysisSkipped
# What people, GitHub and follow-ups did to an issue does not depend on the settings that are simulated.
AsRecorded = ev.IssueShown | ev.FailureSteered | ev.AnalysisRestarted | ev.DismissRequested | ev.OfferChanged
CIRCUMSTANCES = (Reason.BUDGET, Reason.MODEL_FAILED, Reason.INTERNAL_ERROR)  # which no setting here would have changed


@dataclass
class Round:
    """What really came of one look at a failure."""

    answer: Answer
    fix: ev.FixFinished | None = None


@dataclass
class Simulation:
    """A failure is answered no sooner than it really was, so that with the same settings nothing differs."""

    settings: Settings  # with no model
    repository_settings: ev.SettingsRead | None = None  # in place of the repository's own
    recorded: dict[str, list[Round]] = field(default_factory=lambda: defaultdict(list))
    simulated: dict[str, list[Answer]] = field(default_factory=lambda: defaultdict(list))
    _issues: dict[IssueNumber, IssueNumber] = field(default_factory=dict)  # the number that each real issue has here
    _diagnoses: dict[str, Diagnosis] = field(default_factory=dict)  # the model's, by fingerprint
    _last: Entry | None = None

    def __post_init__(self) -> None:
        self._detector, self._analyzer = detector.FOLD.initial, analyzer.FOLD.initial

    def hear(self, entry: Entry) -> None:
        if self.repository_settings and not self._last:
            self._fold(replace(entry, event=self.repository_settings))
        self._last = entry
        match event := entry.event:
            case ev.SettingsRead() if self.repository_settings:
                pass
            case ev.RetryEvaluated() if filed := self._analyzer.filed.get(event.failure_id):
                self._issues.setdefault(event.issue, filed.filing.issue)
            case ev.AnalysisCompleted() | ev.AnalysisSkipped():
                self.recorded[event.failure_id].append(Round(event))
            case ev.FixFinished():
                self.recorded[event.failure_id][-1].fix = event
            case _ if isinstance(event, AsRecorded) and event.issue in self._issues:
                self._take(replace(entry, event=self._renumbered(event)))
            case ev.ReplayRequested() | ev.CommandGiven() | ev.DismissRequested():
                pass  # what came of them is taken as it was
            case ev.FailuresReread():
                rereads = (replace(each, issue=each.issue and self._issues.get(each.issue)) for each in event.failures)
                self._take(replace(entry, event=replace(event, failures=tuple(rereads))))
            case _ if event.is_from_outside():
                self._take(entry)
        self._go_on(entry)

    def finish(self) -> dict[str, tuple[Answer, Answer]]:
        """Each failure's first answer as it was, and as it would be."""
        if self._last:  # past any settling time
            self._go_on(replace(self._last, time=self._last.time + timedelta(seconds=self.settings.settle_seconds)))
        return {id: (self.recorded[id][0].answer, answers[0]) for id, answers in self.simulated.items() if answers}

    def _renumbered(self, event: AsRecorded) -> ev.AnyEvent:
        issue = self._issues[event.issue]
        if isinstance(event, ev.AnalysisRestarted):
            return replace(event, issue=issue, filing=replace(event.filing, issue=issue))
        return replace(event, issue=issue)

    def _take(self, entry: Entry) -> None:
        answers = decide(self.settings, self._detector, entry) if isinstance(entry.event, detector.FOLD.reads) else []
        for event in (entry.event, *answers):
            self._fold(replace(entry, event=event))

    def _fold(self, entry: Entry) -> None:
        if isinstance(entry.event, detector.FOLD.reads) or entry.subject.startswith("issue."):
            self._detector = detector.evolve(self._detector, entry)
        if isinstance(entry.event, analyzer.FOLD.reads) or entry.subject.startswith("analysis."):
            self._analyzer = replace(analyzer.evolve(self._analyzer, entry), commands=(), watched=Map())

    def _go_on(self, at: Entry) -> None:
        while event := self._next_answer(at) or self._next_ending():
            self._take(replace(at, event=event))
            if isinstance(event, Answer):
                self.simulated[event.failure_id].append(event)

    def _next_answer(self, at: Entry) -> Answer | None:
        for due in analysing.due(self.settings, self._analyzer, at.time):
            if isinstance(due, Decision) and isinstance(case := due.work, Case):
                id = case.filed.failure.failure_id
                if rounds := self.recorded[id][len(self.simulated[id]) :]:
                    (answer,) = due.events()
                    assert isinstance(answer, Answer)
                    return self._with_diagnosis(case, answer, rounds[0].answer)
        return None

    def _with_diagnosis(self, case: Case, answer: Answer, real: Answer) -> Answer:
        fingerprint, was_diagnosed = case.filed.failure.reading.fingerprint, isinstance(real, ev.AnalysisCompleted)
        # What overtook it came while the model was at work.
        came_late = isinstance(real, ev.AnalysisCompleted) and real.usage and case.filed.overtaken
        if isinstance(answer, ev.AnalysisSkipped) and not came_late:
            return answer
        if isinstance(real, ev.AnalysisCompleted) and real.route.reason in CIRCUMSTANCES:
            return replace(real, issue=answer.issue)
        if isinstance(real, ev.AnalysisCompleted) and real.diagnosis.source != "rules":
            self._diagnoses[fingerprint] = real.diagnosis
        elif was_diagnosed:
            return answer
        return case.conclude(self._diagnoses.get(fingerprint))

    def _next_ending(self) -> ev.FixFinished | None:
        for id, (issue, _) in self._analyzer.fixing.items():
            real = self.recorded[id][len(self.simulated[id]) - 1]
            was_tried = isinstance(real.answer, ev.AnalysisCompleted) and real.answer.route.action is Action.FIX
            # Nobody knows how a fix that was never tried would have ended. An offer changes least.
            if ending := real.fix if was_tried else ev.FixFinished(id, issue, Outcome.PROPOSED):
                return replace(ending, issue=issue)
        return None
