"""Finding the fixes that a commit holds, and CI's results on it."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from cimend.events import catalogue as ev
from cimend.events.entry import Entry, decode
from cimend.projections.failure_history import FailureHistory
from cimend_ledger.database import Connection

MAX_RESULTS = 1000  # of one commit: the first

Commit = tuple[str, str]  # with its repository first


def commit_of(event: ev.AnyEvent) -> str | None:
    if isinstance(event, ev.FailureDetected | ev.JobsPassed):
        return event.run.commit
    return event.commit if isinstance(event, ev.FixFinished) else None


async def failures_fixed_in(connection: Connection, entries: Iterable[Entry]) -> set[str]:
    """The failures whose verdict these entries may change."""
    commits = {(entry.repository, commit) for entry in entries if (commit := commit_of(entry.event))}
    query = """
        SELECT e.failure_id FROM unnest($1::text[], $2::text[]) AS wanted (repository, commit), LATERAL (
            SELECT failure_id FROM events
            WHERE (commit, repository) = (wanted.commit, wanted.repository) AND type = 'fix.finished' OFFSET 0
        ) e
    """
    return {row[0] for row in await connection.fetch(query, *_columns(commits))} if commits else set()


async def results_for(
    connection: Connection, histories: Iterable[tuple[str, FailureHistory]]
) -> defaultdict[str, dict[str, list[Entry]]]:
    """Takes histories with their repositories. Gives the results on their fixes, by repository and commit."""
    commits = {
        (repository, commit)
        for repository, history in histories
        for each in history.rounds
        if (commit := each.pushed_commit)
    }
    return await results_on(connection, commits)


async def with_both_results(connection: Connection, commits: Collection[Commit]) -> set[Commit]:
    """Those on which a job has failed and a job has passed."""
    query = """
        SELECT * FROM unnest($1::text[], $2::text[]) AS wanted (repository, commit) WHERE (
            SELECT count(DISTINCT type) FROM events
            WHERE (commit, repository) = (wanted.commit, wanted.repository) AND type <> 'fix.finished'
        ) = 2
    """
    return {(row[0], row[1]) for row in await connection.fetch(query, *_columns(commits))} if commits else set()


async def results_on(connection: Connection, commits: Collection[Commit]) -> defaultdict[str, dict[str, list[Entry]]]:
    query = f"""
        SELECT wanted.*, e.entry FROM unnest($1::text[], $2::text[]) AS wanted (repository, commit), LATERAL (
            SELECT sequence, entry FROM events
            WHERE (commit, repository) = (wanted.commit, wanted.repository) AND type <> 'fix.finished'
            ORDER BY sequence + 0 LIMIT {MAX_RESULTS}
        ) e ORDER BY e.sequence
    """  # the sum keeps the planner from walking the repository's whole history in order
    results: defaultdict[str, dict[str, list[Entry]]] = defaultdict(dict)
    for repository, commit, data in await connection.fetch(query, *_columns(commits)) if commits else ():
        results[repository].setdefault(commit, []).append(decode(data.encode()))
    return results


def _columns(commits: Collection[Commit]) -> tuple[list[str], list[str]]:
    return [repository for repository, _ in commits], [commit for _, commit in commits]
