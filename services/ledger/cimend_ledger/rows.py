"""A failure's history as the rows of the ledger's tables. What each metric counts is decided here."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import auto
from typing import Any

from msgspec.structs import replace

from cimend.core.values import LenientEnum
from cimend.events.catalogue import FixAttempted
from cimend.events.enums import Fault, Outcome, ProofLocation, Verb
from cimend.projections.failure_history import FailureHistory, Status

Row = dict[str, Any]


class Strategy(LenientEnum):
    """Who made a fix. A try's own name for that is free text, and a CI job can write anything there."""

    TOOLS = auto()
    CLAUDE = auto()
    TOOLS_AND_CLAUDE = auto()


def failure(history: FailureHistory, repository: str, sequence: int) -> Row:
    detected, diagnosis = history.failure, history.analysis and history.analysis.diagnosis
    run, reading = detected.run, detected.reading
    shown = history.effective
    return {
        "id": detected.failure_id,
        "sequence": sequence,
        "detected_at": history.detected_at,
        "repository": repository,
        "branch": run.head,
        "issue": history.issue,
        "status": shown.status,
        "reason": shown.reason,
        "category": diagnosis.category if diagnosis else reading.category,
        "undone": _is_undone(shown),
    }


def _is_undone(history: FailureHistory) -> bool:
    """Whether this round's fix was reverted, rejected or shown by CI to be wrong."""
    return history.delivered and bool(history.fault or any(each.verb is Verb.REJECT for each in history.steering))


def rounds(whole: FailureHistory, repository: str) -> Iterator[Row]:
    routes = _routes(whole)
    first_fix = next((history for history in routes.values() if history.delivered), None)
    for number, history in routes.items():
        if not history.analysis and not history.steering:
            continue
        diagnosis, ended_at = (
            history.analysis.diagnosis if history.analysis else history.failure.reading,
            history.ended_at if history is first_fix else None,
        )
        rulings = [each.category for each in history.steering if each.category]
        is_right = rulings[-1] is diagnosis.category if rulings else None
        overruled = any(each.verb not in (Verb.APPLY, Verb.CATEGORY) for each in history.steering)
        yield {
            "failure_id": history.failure.failure_id,
            "number": number,
            **_dates(history.restarted_at or history.detected_at),
            "repository": repository,
            "category": diagnosis.category,
            "confidence": diagnosis.confidence,
            "escalated": history.status is Status.ESCALATED,
            "overridden": overruled or is_right is False or history.fault is Fault.REVERTED,
            "commands": [each.verb for each in history.steering] or None,
            "category_right": is_right,
            "seconds_to_fix": ended_at and (ended_at - history.detected_at).total_seconds(),
            **_costs(history),
            **_success(history),
            **_next_run(history),
        }


def _routes(whole: FailureHistory) -> dict[int, FailureHistory]:
    """Returns the rounds by number. Applying a fix counts as part of the round that offered it."""
    routes: dict[int, FailureHistory] = {}
    for number, history in enumerate(whole.rounds):
        offers = [n for n, earlier in routes.items() if earlier.delivered]
        if not (history.restart and history.restart.verb is Verb.APPLY and offers):
            routes[number] = history
            continue
        offer = routes[offers[-1]]
        last = history if history.delivered else offer
        routes[offers[-1]] = replace(
            offer,
            attempts=tuple(replace(each, proved_in=last.proved_in or each.proved_in) for each in offer.attempts),
            fix=last.fix,
            next_run=last.next_run,
            fault=offer.fault or history.fault,
            steering=offer.steering + history.steering,
            reproduction=(first := offer.reproduction)
            and replace(first, seconds=first.seconds + (_computed(history) or 0)),
        )
    return routes


def _computed(history: FailureHistory) -> float | None:
    checks = (check.seconds for attempt in history.attempts for check in attempt.checks)
    return history.reproduction.seconds + sum(checks) if history.reproduction else None


def _dates(began_at: datetime) -> Row:
    day = began_at.astimezone(UTC).date()
    return {"began_at": began_at, "day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}


def _costs(history: FailureHistory) -> Row:
    usage = history.analysis and history.analysis.usage
    is_kept = not history.analysis or (history.restart and history.restart.diagnosis)  # and so there was no analysis
    cost = None if is_kept else usage.cost_usd if usage else 0.0
    tries = [attempt.usage.cost_usd if attempt.usage else 0.0 for attempt in history.attempts]
    priced = [each for each in tries if each is not None]
    return {
        "analysis_priced": None if is_kept else cost is not None,
        "analysis_cost": cost,
        "tries_priced": len(priced),
        "tries_unpriced": len(tries) - len(priced),
        "fix_cost": sum(priced) if priced else None,
        "compute_seconds": _computed(history),
    }


def _success(history: FailureHistory) -> Row:
    is_judged = history.fix and history.attempts and history.fix.outcome is not Outcome.SUPERSEDED
    worked = history.delivered and not history.fault
    return {
        "worked": worked if is_judged else None,
        "worked_first_time": (worked and history.attempts[0].validated) if is_judged else None,
        "proved_false": bool(history.fault) if history.pushed_commit else None,
    }


def _next_run(history: FailureHistory) -> Row:
    if not history.next_run:
        return dict.fromkeys(("verdict", "strategy", "proved_in"))
    proved_in = history.proved_in or ProofLocation.SERVER
    return {"verdict": history.next_run.verdict, "strategy": _strategy(history.proved), "proved_in": proved_in}


def _strategy(attempt: FixAttempted | None) -> Strategy:
    names = set(attempt.strategy.split(" and ")) if attempt else set()
    if "Claude" not in names:
        return Strategy.TOOLS
    return Strategy.CLAUDE if len(names) == 1 else Strategy.TOOLS_AND_CLAUDE
