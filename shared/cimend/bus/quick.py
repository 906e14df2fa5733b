"""The runner for quick work: `decide(state, entry) -> events`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Generic

import structlog

from cimend import telemetry
from cimend.bus.connection import Bus
from cimend.bus.contracts import Fold, S
from cimend.bus.log import MAX_BATCH, Conflict, encode, new_entry
from cimend.bus.views import Views
from cimend.bus.wakes import Wakes
from cimend.events.catalogue import AnyEvent
from cimend.events.entry import Entry
from cimend.values import derive_id

EVENTS_A_TURN = 100  # then other repositories get theirs

logger = structlog.get_logger()


class QuickRunner(Generic[S]):
    def __init__(self, bus: Bus, fold: Fold[S], decide: Callable[[S, Entry], Sequence[AnyEvent]]) -> None:
        self._bus, self._fold, self._decide = bus, fold, decide
        self.views = Views(bus, fold, in_causal_order=True)

    def running(self) -> AbstractAsyncContextManager[None]:
        return Wakes(self._bus, self._fold, self._turn, self.views.tidy).running()

    async def _turn(self, repository: str, through: int) -> float | None:
        view = self.views[repository]
        async with view.lock:
            await self.views.catch_up(view, through)
            state, decided = view.state, []
            batch: list[Entry] = []
            for cause in view.undecided.values():
                try:
                    state, entries = self._step(state, cause)
                    batch += entries
                except Exception as error:
                    await self._bus.dead_letters.add(self._fold.service, repository, cause.id, error)
                    with suppress(Exception):  # undecided, it is still a fact, as any replay will have it
                        state = self._fold.evolve(state, cause)
                decided.append(cause.id)
                if len(batch) >= EVENTS_A_TURN:
                    break
            if batch:
                try:
                    view.own = await self._bus.log.append(batch, self._fold.family, view.own)
                except Conflict:
                    return 0
            view.state = state
            for id in decided:
                del view.undecided[id]
            for entry in batch:
                log_decision(entry)
            return 0 if view.undecided else None

    def _step(self, state: S, cause: Entry) -> tuple[S, list[Entry]]:
        service = self._fold.service
        with telemetry.span(f"{service} decide", cause.traceparent):
            entries = [
                new_entry(
                    cause.repository, event, derive_id(cause.id, service, event.type_name(), n), cause.id
                )
                for n, event in enumerate(self._decide(state, cause))
            ]
        # What cannot be stored is found here, where it costs this input alone rather than the whole batch.
        if len(entries) > MAX_BATCH - EVENTS_A_TURN:
            raise ValueError(f"one decision made {len(entries)} events")
        for entry in entries:
            encode(entry)
        for entry in (cause, *entries):
            state = self._fold.evolve(state, entry)
        return state, entries


def log_decision(entry: Entry) -> None:
    """One line for each stored event, with its plain fields: those say what was compared, and why."""
    values = ((name, getattr(entry.event, name)) for name in entry.event.__struct_fields__)
    fields = {name: value for name, value in values if isinstance(value, str | int | float)}
    if entry.traceparent:
        fields["trace_id"] = entry.traceparent.split("-")[1]
    logger.info(entry.event.type_name(), **fields)
