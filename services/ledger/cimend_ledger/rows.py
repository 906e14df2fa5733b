"""A story as the rows of the ledger's tables. What each metric counts is decided here."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from cimend.events.vocabulary import Fault, Outcome, Verb
from cimend.story import Status, Story

WORDS = 600  # characters

Row = dict[str, Any]


def failure(told: Story, repository: str, sequence: int) -> Row:
    detected, diagnosis = told.failure, told.analysis and told.analysis.diagnosis
    run, reading = detected.run, detected.reading
    words = (
        *(detected.failure_id, reading.fingerprint, run.commit[:12], f"#{run.pull.number}" if run.pull else ""),
        *(run.head, detected.job.title, detected.job.failed_step, reading.summary),
        *(diagnosis.root_cause if diagnosis else "", *reading.failed_tests[:5]),
    )
    return {
        "id": detected.failure_id,
        "sequence": sequence,
        "detected_at": told.detected_at,
        "repository": repository,
        "branch": run.head,
        "issue": told.issue,
        "status": told.verdict.status,
        "reason": told.verdict.reason,
        "category": diagnosis.category if diagnosis else reading.category,
        "words": " ".join(dict.fromkeys(words)).lower().replace("\0", "")[:WORDS],
    }


def needs_person(told: Story) -> bool:
    dismissed = any(each.verb in (Verb.IGNORE, Verb.REJECT) for each in (*told.verdict.steering, *told.steering))
    return told.verdict.status in (Status.ESCALATED, Status.PROPOSED) and not dismissed


def rounds(whole: Story, repository: str) -> Iterator[Row]:
    routes = _routes(whole)
    first_fix = next((told for told in routes.values() if told.delivered), None)
    for number, told in routes.items():
        if not told.analysis and not told.steering:
            continue
        diagnosis, ended_at = (
            told.analysis.diagnosis if told.analysis else told.failure.reading,
            told.ended_at if told is first_fix else None,
        )
        rulings = [each.category for each in told.steering if each.category]
        is_right = rulings[-1] is diagnosis.category if rulings else None
        overruled = any(each.verb not in (Verb.APPLY, Verb.CATEGORY) for each in told.steering)
        yield {
            "failure_id": told.failure.failure_id,
            "number": number,
            **_dates(told.restarted_at or told.detected_at),
            "repository": repository,
            "category": diagnosis.category,
            "confidence": diagnosis.confidence,
            "escalated": told.status is Status.ESCALATED,
            "overridden": overruled or is_right is False or told.fault is Fault.REVERTED,
            "commands": [each.verb for each in told.steering] or None,
            "category_right": is_right,
            "seconds_to_fix": ended_at and (ended_at - told.detected_at).total_seconds(),
            **_costs(told),
            **_verdict(told),
        }


def _routes(whole: Story) -> dict[int, Story]:
    """By the number of the round. Applying a fix is the rest of the round that offered it."""
    routes: dict[int, Story] = {}
    for number, told in enumerate(whole.rounds):
        offers = [n for n, earlier in routes.items() if earlier.delivered]
        if not (told.restart and told.restart.verb is Verb.APPLY and offers):
            routes[number] = told
            continue
        offer = routes[offers[-1]]
        routes[offers[-1]] = replace(
            offer,
            fix=told.fix if told.delivered else offer.fix,
            fault=offer.fault or told.fault,
            steering=offer.steering + told.steering,
            reproduction=(first := offer.reproduction)
            and replace(first, seconds=first.seconds + (_computed(told) or 0)),
        )
    return routes


def _computed(told: Story) -> float | None:
    checks = (check.seconds for attempt in told.attempts for check in attempt.checks)
    return told.reproduction.seconds + sum(checks) if told.reproduction else None


def _dates(began_at: datetime) -> Row:
    day = began_at.astimezone(UTC).date()
    return {"began_at": began_at, "day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}


def _costs(told: Story) -> Row:
    usage = told.analysis and told.analysis.usage
    is_kept = not told.analysis or (told.restart and told.restart.diagnosis)  # and so there was no analysis
    cost = None if is_kept else usage.cost_usd if usage else 0.0
    tries = [attempt.usage.cost_usd if attempt.usage else 0.0 for attempt in told.attempts]
    priced = [each for each in tries if each is not None]
    return {
        "analysis_priced": None if is_kept else cost is not None,
        "analysis_cost": cost,
        "tries_priced": len(priced),
        "tries_unpriced": len(tries) - len(priced),
        "fix_cost": sum(priced) if priced else None,
        "compute_seconds": _computed(told),
    }


def _verdict(told: Story) -> Row:
    is_judged = told.fix and told.attempts and told.fix.outcome is not Outcome.SUPERSEDED
    worked = told.delivered and not told.fault
    is_pushed = told.fix and told.fix.commit and told.on_github
    return {
        "worked": worked if is_judged else None,
        "worked_first_time": (worked and told.attempts[0].validated) if is_judged else None,
        "proved_false": bool(told.fault) if is_pushed else None,
    }
