"""The runner for slow work: `due(state, now) -> tasks`, each performed under a lease."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, NoReturn

import structlog
from nats.aio.msg import Msg

from cimend.bus.backoff import Backoff
from cimend.bus.connection import Bus
from cimend.bus.contracts import Decision, Fold, S, Task, W, Wait
from cimend.bus.dead_letters import reason_for
from cimend.bus.decider import EVENTS_PER_PASS
from cimend.bus.event_store import Conflict, encode, new_entry
from cimend.bus.leases import Lease, LeaseLost
from cimend.bus.scheduler import Scheduler
from cimend.bus.streams import OUTAGES
from cimend.bus.views import View, Views
from cimend.core.errors import Unavailable
from cimend.core.tasks import cancel
from cimend.core.values import derive_id
from cimend.events.catalogue import AnyEvent
from cimend.events.entry import Cause, Entry
from cimend.logs.redact import redact_text
from cimend.observability import prometheus, telemetry

POLL_SECONDS = 1.0
LONGEST_SLEEP_SECONDS = 3.0
LOST = "lease lost; leaving the work to its new holder"

logger = structlog.get_logger()


@dataclass(frozen=True)
class HeldLease(Generic[S]):
    """What a task can do while it holds its lease. Both calls raise LeaseLost if the lease is lost."""

    record: Callable[[AnyEvent], Awaitable[None]]
    # Renews the lease and returns the latest state, read from the stream's leader. Call it just before a side effect.
    confirm: Callable[[], Awaitable[S]]


def _no_tasks(*_: object) -> NoReturn:
    raise TypeError("a worker whose `due` gives tasks needs `perform`")


@dataclass(frozen=True)
class Worker(Generic[S, W]):
    fold: Fold[S]
    due: Callable[[S, datetime], Iterable[Task[W] | Decision[W] | Wait]]  # most urgent first
    give_up: Callable[[W, str], AnyEvent]  # ends work that went to the dead letters
    perform: Callable[[W, HeldLease[S]], Awaitable[AnyEvent]] = _no_tasks  # returns the event that ends the task
    slots: int = 1
    backoff_seconds: float = 1.0
    grace_seconds: float = 10.0
    delayed: Callable[[W, str], Iterable[AnyEvent]] = lambda *_: ()  # tells people why the work waits for a service


class WorkerRunner(Generic[S, W]):
    def __init__(self, bus: Bus, worker: Worker[S, W]) -> None:
        self._bus, self._worker, self._service = bus, worker, worker.fold.service
        self.views = Views(bus, worker.fold, in_causal_order=False)
        self._scheduler = Scheduler(bus, worker.fold, self._process, self.views.snapshot_and_evict)
        self._running: dict[str, asyncio.Task[None]] = {}
        self._backoffs: dict[str, dict[str, Backoff]] = {}  # by repository, then by lease and cause
        self._last_help_request: dict[str, float] = {}
        self._stopping = False
        prometheus.TASKS_DUE.labels(self._service).set_function(lambda: sum(map(len, self._backoffs.values())))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async def on_help_request(message: Msg) -> None:
            if len(self._running) < self._worker.slots:
                self._scheduler.wake(message.data.decode())

        async with self._scheduler.running():
            help_requests = await self._bus.client.subscribe(f"help.{self._service}", cb=on_help_request)
            try:
                yield
            finally:
                self._stopping = True
                if self._running:
                    await asyncio.wait(self._running.values(), timeout=self._worker.grace_seconds)
                await cancel(*self._running.values())
                with suppress(*OUTAGES):
                    await help_requests.unsubscribe()

    async def _process(self, repository: str, through: int) -> float | None:
        view = self.views[repository]
        async with view.lock:
            await self.views.catch_up(view, through)
            now = datetime.now(UTC)
            decisions: list[Decision[W]] = []
            tasks: list[Task[W]] = []
            waits: list[float] = []
            for item in self._worker.due(view.state, now):
                if isinstance(item, Wait):
                    waits.append(max((item.until - now).total_seconds(), 0.01))
                elif isinstance(item, Task):
                    tasks.append(item)
                elif len(decisions) < EVENTS_PER_PASS:
                    decisions.append(item)
                else:
                    break
            if decisions:
                with suppress(Conflict):
                    await self._append(view, await self._decide(view, decisions))
                return 0
        await self._start(repository, tasks)
        # Poll anyway, since the event that ends a wait may be delivered to another replica.
        return min([*waits, POLL_SECONDS if tasks else LONGEST_SLEEP_SECONDS]) if tasks or waits else None

    async def _decide(self, view: View[S], decisions: Sequence[Decision[W]]) -> list[Entry]:
        entries: list[Entry] = []
        for decision in decisions:
            with telemetry.span(f"{self._service} decide", decision.cause.traceparent):
                try:
                    own = [
                        self._to_entry(view, decision.cause, e, n)
                        for n, e in enumerate(decision.events(), len(entries))
                    ]
                    for entry in own:
                        encode(entry)
                except Exception as error:
                    ending = await self._give_up(view.repository, decision, error)
                    own = [self._to_entry(view, decision.cause, ending, len(entries))]
                entries += own
        return entries

    async def _give_up(self, repository: str, due: Task[W] | Decision[W], error: Exception) -> AnyEvent:
        ending = self._worker.give_up(due.work, reason_for(error))
        await self._bus.dead_letters.add(self._service, repository, due.cause.id, error, ending=ending)
        return ending

    def _to_entry(self, view: View[S], cause: Cause, event: AnyEvent, position: int = 0) -> Entry:
        id = derive_id(cause.id, self._service, event.type_name(), view.own, position)
        return new_entry(view.repository, event, id, cause.id)

    async def _append(self, view: View[S], entries: Sequence[Entry]) -> None:
        sequence = await self._bus.events.append(entries, self._worker.fold.family, view.own)
        await self.views.catch_up(view, sequence)

    async def _start(self, repository: str, tasks: Sequence[Task[W]]) -> None:
        known = self._backoffs.pop(repository, {})
        backoffs = {name: known.get(name) or Backoff(self._worker.backoff_seconds) for name in map(_task_key, tasks)}
        if backoffs:
            self._backoffs[repository] = backoffs
        else:
            self._last_help_request.pop(repository, None)
        tried = set(self._running)
        for task in tasks:
            key = f"{self._service}.{repository}.{derive_id(task.lease)}"
            backoff = backoffs[_task_key(task)]
            if key in tried or backoff.until > time.monotonic():
                continue
            tried.add(key)
            if self._stopping or len(self._running) >= self._worker.slots:
                await self._request_help(repository)
                return
            # The slot is taken before the lease is requested, since other passes run in the meantime.
            leased: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
            self._running[key] = asyncio.create_task(self._run_under_lease(repository, key, task, backoff, leased))
            await asyncio.shield(leased)

    async def _request_help(self, repository: str) -> None:
        """Wakes the other replicas: only this one got the repository's message, but any may have a free slot."""
        if time.monotonic() - self._last_help_request.get(repository, 0) > POLL_SECONDS / 4:
            self._last_help_request[repository] = time.monotonic()
            await self._bus.client.publish(f"help.{self._service}", repository.encode())

    async def _run_under_lease(
        self, repository: str, key: str, task: Task[W], backoff: Backoff, leased: asyncio.Future[bool]
    ) -> None:
        lease = None
        try:
            with suppress(*OUTAGES):
                lease = await self._bus.leases.take(key)
            if lease:
                leased.set_result(True)
                work = asyncio.create_task(self._work(repository, task, lease, backoff))
                renewing = asyncio.create_task(lease.keep())
                try:
                    await asyncio.wait([work, renewing], return_when=asyncio.FIRST_COMPLETED)
                    if not work.done():
                        logger.warning(LOST, lease=task.lease)
                finally:
                    await cancel(work, renewing)
                    await lease.release()
        finally:
            del self._running[key]
            if lease:
                self._scheduler.wake_all()
            else:
                leased.set_result(False)

    async def _work(self, repository: str, task: Task[W], lease: Lease, backoff: Backoff) -> None:
        async def confirm() -> S:
            view = self.views[repository]
            async with view.lock:
                await self.views.catch_up_with_leader(view)
                await lease.renew()
                return view.state

        async def record(event: AnyEvent) -> None:
            await self._record(repository, task.cause, event, lease)
            backoff.is_recorded = False

        try:
            with telemetry.span(f"{self._service} work", task.cause.traceparent):
                # Another replica may have finished or changed it while this one waited for the lease.
                due = self._worker.due(await confirm(), datetime.now(UTC))
                current = next((t for t in due if isinstance(t, Task) and _task_key(t) == _task_key(task)), None)
                if current:
                    with prometheus.WORK_SECONDS.labels(self._service).time():
                        await self._perform(repository, current, HeldLease(record, confirm), backoff)
        except LeaseLost:
            logger.warning(LOST, lease=task.lease)
        except Exception as error:
            backoff.next_delay(error)

    async def _perform(self, repository: str, task: Task[W], held: HeldLease[S], backoff: Backoff) -> None:
        try:
            await held.record(await self._worker.perform(task.work, held))
        except Exception as error:
            if isinstance(error, Unavailable) and not backoff.is_recorded:
                for event in self._worker.delayed(task.work, redact_text(str(error))):
                    await held.record(event)
                backoff.is_recorded = True
            if backoff.is_worth_retrying(error):
                raise
            await held.record(await self._give_up(repository, task, error))
        backoff.faults = backoff.waits = 0

    async def _record(self, repository: str, cause: Cause, event: AnyEvent, lease: Lease) -> None:
        """Retries the append until it is stored. The work is done, so no conflict or outage may make it run again."""
        sent: tuple[Entry, int] | None = None
        while True:
            view = self.views[repository]
            try:
                async with view.lock:
                    await self.views.catch_up_with_leader(view)
                    if sent and await self._was_stored(*sent):
                        return
                    # Renew after the read: if another replica takes the lease from here on and writes, this append
                    # fails.
                    await lease.renew()
                    sent = self._to_entry(view, cause, event), view.own
                    await self._append(view, [sent[0]])
                    return
            except Conflict:
                continue
            except OUTAGES:
                await asyncio.sleep(0.5)

    async def _was_stored(self, entry: Entry, after: int) -> bool:
        """Returns whether an append that got no reply was stored after all."""
        pages = [page async for page in self._bus.events.read(entry.subject, after)]
        return any((found := stored.entry()) and found.id == entry.id for page in pages for stored in page)


def _task_key(task: Task[W]) -> str:
    return f"{task.lease} {task.cause.id}"
