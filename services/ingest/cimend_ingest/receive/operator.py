"""The routes that `cimend replay`, `cimend dismiss` and `cimend dead-letters` use."""

from typing import Annotated

from litestar import Router, delete, get, post
from litestar.exceptions import NotFoundException
from litestar.params import FromPath, QueryParameter

from cimend.api.commands import Accepted, Dismiss, Replay
from cimend.bus.connection import Bus
from cimend.bus.dead_letters import DeadLetter
from cimend.bus.queue import Queue
from cimend.core.errors import Problem
from cimend.core.values import Value, derive_id
from cimend.events import catalogue as ev
from cimend.server.auth import token_guard
from cimend.server.service import Context
from cimend_ingest import operator_commands
from cimend_ingest.publish import Publisher
from cimend_ingest.records import Fact

MAX_COMMAND_BYTES = 20_000


class DeadLetterPage(Value):
    dead_letters: list[DeadLetter]
    next: int | None  # to pass as `after`


def router(context: Context, queue: Queue) -> Router:
    bus, publisher = context.bus, Publisher(context.bus)

    @post("/commands", status_code=202, request_max_body_size=MAX_COMMAND_BYTES)
    async def command(data: Replay | Dismiss) -> Accepted:
        """Replay or dismiss a failure. Its `handle` comes from the ledger."""
        if isinstance(data, Dismiss):
            return await operator_commands.dismiss(publisher, data, context.command)
        return await operator_commands.replay(publisher, data, context.command)

    @get("/dead-letters")
    async def dead_letters(
        after: Annotated[int, QueryParameter(ge=0, le=2**62)] = 0,
        limit: Annotated[int, QueryParameter(ge=1, le=500)] = 100,
    ) -> DeadLetterPage:
        """Work that a service gave up on, oldest first."""
        found = await bus.dead_letters.page(after, limit + 1)
        return DeadLetterPage([letter for _, letter in found[:limit]], found[limit - 1][0] if found[limit:] else None)

    @get("/dead-letters/{id:str}")
    async def dead_letter(id: FromPath[str]) -> DeadLetter:
        """One dead letter."""
        return await _find(bus, id)

    @post("/dead-letters/{id:str}/retry", status_code=204)
    async def retry(id: FromPath[str]) -> None:
        """Try a delivery, a filing or a write to GitHub again, and drop its letter."""
        letter = await _find(bus, id)
        await _retry(queue, letter)
        # Only this letter: the retry may have failed already, and left a new one.
        if await bus.dead_letters.find(id) == letter:
            await bus.dead_letters.drop(letter)

    @delete("/dead-letters/{id:str}")
    async def drop(id: FromPath[str]) -> None:
        """Forget a dead letter."""
        await bus.dead_letters.drop(await _find(bus, id))

    handlers = [command, dead_letters, dead_letter, retry, drop]
    return Router("/api", route_handlers=handlers, guards=[token_guard(context.settings)])


async def _find(bus: Bus, id: str) -> DeadLetter:
    if not (letter := await bus.dead_letters.find(id)):
        raise NotFoundException("no such dead letter")
    return letter


async def _retry(queue: Queue, letter: DeadLetter) -> None:
    id = derive_id(letter.id, letter.time)  # so that two who ask at once get one retry
    if letter.delivery:
        await queue.put(id, letter.delivery.encode())
    else:
        await Publisher(queue.bus).fact(letter.repository, Fact(id, _again(letter)), letter.event)


def _again(letter: DeadLetter) -> ev.AnyEvent:
    if letter.input and letter.input.is_from_outside():
        return letter.input
    match letter.ending:
        case ev.IssueShown(issue=issue):
            return ev.ShowRequested(issue=issue)
        case ev.CommentShown(pull=pull):
            return ev.ShowRequested(pull=pull)
        case ev.AnalysisCompleted(failure_id=id) | ev.FixFinished(failure_id=id):
            raise Problem(f"replay failure {id}, then drop the letter")
    if letter.service == "ledger":
        raise Problem("rebuild the ledger, then drop the letter")
    raise Problem(f"the {letter.service} has nothing to try again here; drop the letter once its cause is fixed")
