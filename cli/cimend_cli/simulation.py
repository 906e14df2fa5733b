"""One repository's history, run again through the detector and the analyzer. It does no I/O."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from cimend.bus.contracts import Task, Verdict
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.findings import Diagnosis
from cimend.events.vocabulary import Action, Outcome, Reason
from cimend.settings import Settings
from cimend_analyzer import due as analysing
from cimend_analyzer import state as analyzer
from cimend_detector import state as detector
from cimend_detector.decide import decide

Answer = ev.AnalysisCompleted | ev.AnalysisSkipped
CIRCUMSTANCES = (Reason.BUDGET, Reason.MODEL_FAILED, Reason.INTERNAL_ERROR)  # which no setting here would have changed


@dataclass
class Simulation:
    """A failure is answered no sooner than it really was, so that with the same settings nothing differs."""

    settings: Settings
    wishes: ev.SettingsRead | None = None  # in place of the repository's own
    recorded: dict[str, Answer] = field(default_factory=dict)  # each failure's first answer
    supposed: dict[str, Answer] = field(default_factory=dict)
    _detector: detector.State = field(default_factory=detector.State)
    _analyzer: analyzer.State = field(default_factory=analyzer.State)
    _issues: dict[int, int] = field(default_factory=dict)  # the number that each real issue has here
    _diagnoses: dict[str, Diagnosis] = field(default_factory=dict)  # by fingerprint
    _fixes: dict[str, ev.FixFinished] = field(default_factory=dict)

    def hear(self, entry: Entry) -> None:
        match event := entry.event:
            case ev.SettingsRead() if self.wishes:
                return
            case ev.FailureDetected() if self.wishes and not self._analyzer.settings_revision:
                self._fold(replace(entry, event=self.wishes))
                self._take(entry)
            case ev.RetryEvaluated() if filed := self._analyzer.filed.get(event.failure_id):
                self._issues.setdefault(event.issue, filed.filing.issue)
            case ev.AnalysisCompleted() | ev.AnalysisSkipped():
                self.recorded.setdefault(event.failure_id, event)
            case ev.FixFinished():
                self._fixes.setdefault(event.failure_id, event)
            case ev.IssueShown() if event.issue in self._issues:
                self._take(replace(entry, event=replace(event, issue=self._issues[event.issue])))
            case ev.ReplayRequested():
                return
            case _ if event.is_from_outside():
                self._take(entry)
        while self._answer(entry) or self._finish_fixes(entry):
            pass

    def _take(self, entry: Entry) -> None:
        answers = decide(self.settings, self._detector, entry) if isinstance(entry.event, detector.FOLD.reads) else []
        for event in (entry.event, *answers):
            self._fold(replace(entry, event=event))

    def _fold(self, entry: Entry) -> None:
        if isinstance(entry.event, detector.FOLD.reads) or entry.subject.startswith("issue."):
            self._detector = detector.evolve(self._detector, entry)
        if isinstance(entry.event, analyzer.FOLD.reads) or entry.subject.startswith("analysis."):
            self._analyzer = analyzer.evolve(self._analyzer, entry)

    def _answer(self, at: Entry) -> bool:
        for due in analysing.due(self.settings, self._analyzer, at.time):
            if isinstance(due, Task | Verdict) and (events := self._events(due)):
                for event in events:
                    self._fold(replace(at, event=event))
                    if isinstance(event, Answer):
                        self.supposed.setdefault(event.failure_id, event)
                return True
        return False

    def _events(self, due: Task[analysing.Due] | Verdict[analysing.Due]) -> list[ev.AnyEvent]:
        assert isinstance(due, Verdict)  # no model is set
        if not isinstance(case := due.work, analysing.Case):
            return [due.reach()]
        failure = case.filed.failure
        if not (real := self.recorded.get(failure.failure_id)):
            return []
        if not isinstance(answer := due.reach(), ev.AnalysisCompleted):
            return [answer]
        if isinstance(real, ev.AnalysisCompleted):
            if real.route.reason in CIRCUMSTANCES:
                return [replace(real, issue=answer.issue)]
            self._diagnoses[failure.reading.fingerprint] = real.diagnosis
        known = self._diagnoses.get(failure.reading.fingerprint)
        return [case.conclude(known if known and known.source != "rules" else None)]

    def _finish_fixes(self, at: Entry) -> bool:
        for id, issue in self._analyzer.fixing.items():
            real = self.recorded[id]
            was_tried = isinstance(real, ev.AnalysisCompleted) and real.route.action is Action.FIX
            # Nobody knows how a fix that was never tried would have ended. An offer changes least.
            if ending := self._fixes.get(id) if was_tried else ev.FixFinished(id, issue, Outcome.PROPOSED):
                self._take(replace(at, event=replace(ending, issue=issue)))
                return True
        return False
