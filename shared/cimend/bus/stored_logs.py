"""Reading a stored failure's log again, by today's rules."""

import asyncio

from cimend.bus.blobs import Blobs
from cimend.events.catalogue import FailureDetected
from cimend.events.findings import Reading
from cimend.events.fingerprints import version_of
from cimend.events.repository_settings import Rule
from cimend.evidence import merge
from cimend.logs import fingerprint, reader, text


def is_outdated(reading: Reading) -> bool:
    """Whether an earlier version of the reader made it."""
    return version_of(reading.fingerprint) < fingerprint.VERSION


async def read_again(blobs: Blobs, failure: FailureDetected, rules: tuple[Rule, ...]) -> Reading | None:
    """Returns None if the log has expired."""
    if (log := await blobs.get(failure.log)) is None:
        return None
    line = failure.reading.headline.number if failure.reading.headline else None
    known = reader.Known(failure.check.command if failure.check else "", line, None, rules)
    return await asyncio.to_thread(lambda: merge.again(text.clean(log), known, failure.reading))
