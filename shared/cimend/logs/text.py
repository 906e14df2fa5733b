"""A log as a terminal would show it: no colours, time stamps or secrets, and the same line numbers."""

import re
from dataclasses import dataclass

from cimend.logs.redact import redact

_ESCAPES = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|[()][A-Z0-9])")
_CONTROLS = bytes([*range(9), 11, 12, *range(14, 32), 127])


@dataclass(frozen=True)
class Log:
    data: bytes
    unreadable: str | None = None  # why there is nothing to read

    def lines(self) -> list[bytes]:
        return self.data.split(b"\n")


def clean(raw: bytes, directory: str = "") -> Log:
    """Paths under `directory`, where the check ran, become relative: it fails in the same words anywhere."""
    if directory.strip("/"):
        raw = raw.replace(f"{directory}/".encode(errors="replace"), b"")
    data = _ESCAPES.sub(b"", raw.decode("utf-8-sig", errors="ignore").encode()).translate(None, _CONTROLS)
    if len(raw) > 64 and len(data) < 0.8 * len(_ESCAPES.sub(b"", raw).replace(b"\0", b"")):
        return Log(b"", "the log is binary data, not text")
    if not data.strip():
        return Log(b"", "the log is empty")
    shown = (line.rstrip(b"\r").rpartition(b"\r")[2].rstrip() for line in data.split(b"\n"))
    return Log(redact(b"\n".join(shown)))
