"""The other failures that a reader of one failure needs to see."""

from collections.abc import Iterator
from dataclasses import dataclass

from cimend.events.enums import Standing
from cimend.events.ids import FailureId, IssueNumber
from cimend_ledger import queries
from cimend_ledger.database import Connection
from cimend_ledger.records import Record


@dataclass(frozen=True)
class Related:
    relation: str
    record: Record


async def find(connection: Connection, record: Record) -> list[Related]:
    found: list[Related] = []
    seen: set[str] = {record.history.failure.failure_id}
    for relation, target in _targets(record):
        id = await _failure_of(connection, record.repository, target) if isinstance(target, int) else target
        if id and id not in seen and (other := await queries.failure(connection, id)):
            seen.add(id)
            found.append(Related(relation, other))
    return found


def _targets(record: Record) -> Iterator[tuple[str, FailureId | IssueNumber | None]]:
    """An issue stands for the failure of it that cimend worked on last."""
    if not (filing := record.history.filing):
        return
    if (suppression := filing.suppression) and suppression.issue:
        yield ("The same flake as" if suppression.standing is Standing.FLAKY else "Same cause as"), suppression.issue
    # A replay begins a round that was not skipped as a duplicate, but the failure still is one.
    answered_as = next((each.answered_as for each in record.latest.rounds if each.answered_as), None)
    yield "Duplicate of", answered_as or filing.first_failure_id
    yield "Retry of", filing.retry_of_issue
    if (issue := record.issue) and issue.number == filing.issue:
        yield "Latest fix", issue.fix.failure_id if issue.fix else None
        yield "Latest work", getattr(issue.handling, "failure_id", None)


async def _failure_of(connection: Connection, repository: str, issue: IssueNumber) -> str | None:
    query = """
        SELECT coalesce(
            (SELECT failure_id FROM issues WHERE (repository, number) = ($1, $2)),
            (SELECT id FROM failures WHERE (repository, issue) = ($1, $2) LIMIT 1)
        )
    """
    id: str | None = await connection.fetchval(query, repository, issue)
    return id
