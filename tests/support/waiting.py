import asyncio
import inspect
import time

SECONDS = 60
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 0.2


def _pause(asked):
    """A condition that is costly to ask, such as a request, would take the CPU from the work that it waits for."""
    return min(max(SHORTEST_PAUSE, 8 * (time.monotonic() - asked)), LONGEST_PAUSE)


def until(condition, seconds=SECONDS):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(_pause(asked))


async def eventually(condition, seconds=SECONDS):
    deadline = time.monotonic() + seconds
    while True:
        asked, value = time.monotonic(), condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(_pause(asked))
