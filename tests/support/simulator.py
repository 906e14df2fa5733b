"""All of the services' real decisions, around a GitHub and a fixer that live in memory."""

from collections import Counter
from dataclasses import dataclass, field

from cimend.bus.contracts import Task
from cimend.events import catalogue as ev
from cimend.events.enums import Outcome, Reason
from cimend.projections import failure_history
from cimend.projections.issue_state import Issue
from cimend_fixer import due as fixer_due
from cimend_fixer.delivery.destination import branch_for
from cimend_ledger.issue_rows import IssueRow
from cimend_reporter.tasks import Notify, RerunJobs, SyncComment, SyncIssue, ending
from cimend_reporter.wording.issue import progress
from cimend_reporter.wording.parts import Links
from cimend_reporter.wording.pull import comment
from tests.support.builders import REPOSITORY
from tests.support.history import History


@dataclass
class GitHub:
    issues: dict = field(default_factory=dict)  # by number: its labels, its text and whether it is closed
    comments: dict = field(default_factory=dict)
    fix_pulls: dict = field(default_factory=dict)  # the open ones' branches, by number
    closed_by_people: set = field(default_factory=set)
    writes: Counter = field(default_factory=Counter)
    last_number: int = 100

    def number(self):
        self.last_number += 1
        return self.last_number

    def write(self, kind, where, key, content):
        self.writes[kind] += where.get(key) != content
        where[key] = content


class Simulator:
    def __init__(self):
        self.history = History(
            notify_url="a://", notify_seconds=0, issues_an_hour=500, outage_branches=3, outage_jobs=4
        )
        self.history.heard = self._project
        self.github = GitHub()
        self.in_transit = []  # events that ingest has yet to publish
        self.unrecorded = []  # what the fixer has done and not yet put in the log
        self.log, self.failures, self.rows = [], {}, {}

    def _project(self, entry):
        """As the ledger does, through its stored form."""
        self.log.append(entry.event)
        if id := failure_history.failure_id_of(entry):
            self.failures[id] = failure_history.evolve(self.failures.get(id), entry)
        if number := getattr(entry.event, "issue", None):
            row = self.rows.get(number) or IssueRow("shop", Issue(number))
            self.rows[number] = IssueRow.read(row.after(entry.event, len(self.log)).columns())

    def publish(self, event):
        self.history.wait(seconds=1, analyse=False)
        self.history.when(event, analyse=False)

    def close_pull(self, number, branch, merged, by_person=True):
        self.github.closed_by_people |= {number} if by_person else set()
        self.github.fix_pulls.pop(number, None)
        self.in_transit.append(ev.PullClosed(REPOSITORY, number, branch, merged, self.history.now))

    def step_fixer(self, result="delivered"):
        """One step: it either does a task, or records the one that it has done."""
        state = self.history.states["fixer"]
        tasks = [
            each for each in fixer_due.due(self.history.settings, state, self.history.now) if isinstance(each, Task)
        ]
        if stale := [
            task.work for task in tasks if isinstance(task.work, fixer_due.StaleBranch)
        ]:  # under its own lease
            for number in [number for number, branch in self.github.fix_pulls.items() if branch == stale[0].branch]:
                self.close_pull(number, stale[0].branch, merged=False, by_person=False)
            self.publish(ev.BranchRemoved(stale[0].branch))
        elif self.unrecorded:
            self.publish(self.unrecorded.pop(0))
        elif tasks:
            cancelled = [order.cancel(why) for order in tasks[0].work if (why := state.cancellation(order))]
            self.unrecorded = cancelled or self._fix(tasks[0].work, result)
        else:
            return False
        return True

    def _fix(self, orders, result):
        run, where = orders[0].failure.run, {"commit": f"fix-{len(self.log)}"}
        if result == "escalated":
            return [order.escalate(Reason.VALIDATION_FAILED, "No try passed.") for order in orders]
        if result == "superseded":
            return [order.cancel("The branch has moved on.") for order in orders]
        outcome = Outcome.PUSHED if result == "delivered" and run.pull else Outcome.PROPOSED
        if result == "patch":
            where = {"patch": "digest"}
        elif run.pull:
            self.github.writes["push"] += 1
            where |= {"branch": run.branch}
        else:
            where |= {"branch": branch_for(orders[0], str(len(self.log))), "pull": self.github.number()}
            self.github.write("pull request", self.github.fix_pulls, where["pull"], where["branch"])
        return [ev.FixFinished(o.failure.failure_id, o.issue, outcome, change=o.mark, **where) for o in orders]

    def step_reporter(self, rerun_problem=None):
        if not (tasks := self.history.reporting_due()):
            return False
        match work := tasks[0]:
            case SyncIssue(issue=issue):
                number, closed = work.numbers.get(issue.number) or self.github.number(), bool(issue.state.closure)
                shown = issue.labels, progress(issue, "a patch", Links(work.numbers)), closed
                self.github.write("issue", self.github.issues, number, shown)
                done = ev.IssueShown(issue.number, work.revision, number, issue.labels, closed)
            case SyncComment():
                text = comment(work.issues, Links(work.numbers), {})
                self.github.write("comment", self.github.comments, work.pull, text)
                done = ending(work)
            case RerunJobs():
                self.github.writes["re-run"] += not rerun_problem
                done = ending(work, rerun_problem)
            case _:
                self.github.writes["notification"] += isinstance(work, Notify)
                done = ending(work)
        self.publish(done)
        return True

    def settle(self, result="delivered"):
        for _ in range(1000):
            if self.in_transit:
                self.publish(self.in_transit.pop(0))
            elif not (self.history.wait(minutes=4) or self.step_fixer(result) or self.step_reporter()):
                return
        raise AssertionError("the services never came to rest")
