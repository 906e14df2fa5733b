"""A log as a terminal would show it: no colours, time stamps or secrets, and the same line numbers."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from cimend.logs import encoding, redact

MAX_BYTES = 128 << 20  # past this, the first quarter and the last three are kept
MAX_LINE_BYTES = 4000
BLOCK_BYTES = 256 << 10

_NOTES = re.compile(rb"\x1b\[8mha:[^\x1b\n]*\x1b\[0m")  # Jenkins hides its annotations in these
_COLOURS = re.compile(rb"\x1b\[[0-9;:]*m")
_SPELT_OUT_COLOURS = re.compile(rb"\^\[\[[0-9;]*[mK]")  # as gh prints them
_ESCAPES = re.compile(rb"\x1b(?:\[[0-9;?<=>]*[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][A-Z0-9]|[78=>M])")
_CONTROLS = bytes([*range(9), 11, 12, *range(14, 32), 127])
_NOT_OF_TEXT = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_TIME = rb"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_STAMP = rb"(?:\d{4}-\d\d-\d\d[T ]%b|\[(?:\d{4}-\d\d-\d\d[T ])?%b\]|%b)(?: |(?=[\r\n]))" % (
    _TIME,
    _TIME,
    _TIME,
)
# Anchored on the line break, which the engine can skip to, rather than on ^. The last is Docker's.
_STAMPS = re.compile(rb"\n(?=[\d\[#])(?:(?:%b){1,3}(?:#\d+ \d+\.\d+ )?|#\d+ \d+\.\d+ )" % _STAMP)
_GH_LINE = re.compile(rb"\n([^\t\n]{1,300}\t[^\t\n]{1,300}\t)(?=\d{4}-\d\d-\d\dT)")


@dataclass(frozen=True, slots=True)
class Block:
    first: int  # its first line's number
    count: int
    data: bytes


@dataclass
class Log:
    """Held in blocks, so that a log takes no more memory than its text, however short its lines."""

    blocks: list[Block] = field(default_factory=list)
    unreadable: str | None = None  # why there is nothing to read
    left_out: tuple[int, int] | None = None  # the lines dropped from the middle of an oversized log
    titles: list[tuple[int, str]] = field(default_factory=list)  # where gh says that a step starts
    _last: tuple[int, Sequence[bytes]] = (0, ())
    _split: dict[int, list[bytes]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.blocks[-1].first + self.blocks[-1].count - 1 if self.blocks else 0

    @property
    def data(self) -> bytes:
        """The text to store. Lines that were left out are empty, so that the rest keep their numbers."""
        parts, expected = [], 1
        for block in self.blocks:
            parts.append(b"\n" * (block.first - expected) + block.data)
            expected = block.first + block.count
        return b"\n".join(parts)

    def line(self, number: int) -> bytes:
        """Returns a line by its number, or b"" if the log has no such line."""
        first, lines = self._last
        if 0 <= number - first < len(lines):
            return lines[number - first]
        index = bisect_right(self.blocks, number, key=lambda block: block.first) - 1
        if index < 0 or number - self.blocks[index].first >= self.blocks[index].count:
            return b""
        if index not in self._split:
            if len(self._split) >= 16:
                del self._split[next(iter(self._split))]
            self._split[index] = self.blocks[index].data.split(b"\n")
        self._last = self.blocks[index].first, self._split[index]
        return self._split[index][number - self.blocks[index].first]

    def text(self, number: int) -> str:
        return self.line(number).decode(errors="replace")


def clean(raw: bytes | BinaryIO, directory: str = "", limit: int = MAX_BYTES) -> Log:
    """Cleans a raw log. Paths under `directory`, where the check ran, become relative, so they match on any machine."""
    log = Log()
    prefix = re.escape(f"{directory}/".encode(errors="replace"))
    # Looking behind only after the prefix has matched lets the engine skip to it.
    at_start_of_path = re.compile(prefix + rb"(?<![\w.~-]" + prefix + b")")
    number, size, start_blocks = 1, 0, 0
    for piece in _pieces(encoding.as_utf_8(io.BytesIO(raw) if isinstance(raw, bytes) else raw)):
        if number == 1 and (why := _why_unreadable(piece)):
            return Log(unreadable=why)
        shown = _shown(piece, number, log.titles)
        lines = redact.redact(at_start_of_path.sub(b"", shown) if directory.strip("/") else shown).split(b"\n")
        if max(map(len, lines)) > MAX_LINE_BYTES:
            lines = [encoding.decode_start(line[:MAX_LINE_BYTES]).encode() for line in lines]
        log.blocks.append(Block(number, len(lines), b"\n".join(map(bytes.rstrip, lines))))
        number += len(lines)
        size += len(log.blocks[-1].data)
        start_blocks += size <= limit // 4 and not log.left_out
        while size > limit and len(log.blocks) > start_blocks + 1:
            dropped = log.blocks.pop(start_blocks)
            size -= len(dropped.data)
            log.left_out = (
                log.left_out[0] if log.left_out else dropped.first,
                dropped.first + dropped.count - 1,
            )
    return log if any(block.data.strip() for block in log.blocks) else Log(unreadable="the log is empty")


def _pieces(source: BinaryIO) -> Iterator[bytes]:
    """Yields blocks of whole lines, without the last line break. A private key is never split between two."""
    while piece := source.read(BLOCK_BYTES):
        piece += _rest_of_line(source)
        for _ in range(redact.KEY_LINES):
            if not redact.may_end_in_key(piece[-400:]) or not (more := _rest_of_line(source)):
                break
            piece += more
        yield piece.removesuffix(b"\n")


def _rest_of_line(source: BinaryIO) -> bytes:
    first = last = source.readline(BLOCK_BYTES)
    redrawn = b""
    while last and not last.endswith(b"\n"):
        # Of a huge line only the start is shown, or what follows its last carriage return.
        last = source.readline(BLOCK_BYTES)
        if b"\r" in last.rstrip(b"\r\n"):
            redrawn = b"\r" + last.rstrip(b"\r\n").rpartition(b"\r")[2]
        elif 0 < len(redrawn) < BLOCK_BYTES:
            redrawn += last.rstrip(b"\r\n")
    return first if last is first else first + redrawn + b"\n"


def _why_unreadable(start: bytes) -> str | None:
    sample = start[:8192].replace(b"\0", b"").replace("\ufffd".encode(), b"?")
    if len(sample) - len(sample.translate(None, _NOT_OF_TEXT)) > max(len(sample) // 25, 8):
        return "the log is binary data, not text"
    if b"\n" not in start and start.count(b"\r") > 2 and len(start) < BLOCK_BYTES:
        return "the log's lines end in carriage returns alone; save it with LF or CRLF line ends"
    return None


def _shown(piece: bytes, number: int, titles: list[tuple[int, str]]) -> bytes:
    data = b"\n" + piece + b"\n"
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if not data.isascii():
        data = data.replace("\ufeff".encode(), b"")  # of logs that were joined
    if b"\x1b" in data:
        data = _COLOURS.sub(b"", _NOTES.sub(b"", data))
    if b"^[[" in data:
        data = _SPELT_OUT_COLOURS.sub(b"", data)
    if _GH_LINE.match(data) or (titles and _GH_LINE.search(data)):
        data = _without_titles(data, number, titles)
    data = data.replace(b"\r\n", b"\n")
    if b"\r" in data:
        lines = data.split(b"\n")
        data = b"\n".join([line.rstrip(b"\r").rpartition(b"\r")[2] if 13 in line else line for line in lines])
    if b"\x1b" in data:
        data = _ESCAPES.sub(b"", data)
    return _STAMPS.sub(b"\n", data.translate(None, _CONTROLS))[1:-1]


def _without_titles(data: bytes, number: int, titles: list[tuple[int, str]]) -> bytes:
    """`gh run view --log` starts every line with the job's name and the step's."""
    lines, prefix = data.split(b"\n"), b"\n"
    for index, line in enumerate(lines):
        if not line.startswith(prefix) and (found := _GH_LINE.match(b"\n" + line)):
            prefix = found[1]
            title = redact.redact_text(prefix.split(b"\t")[1].decode(errors="replace"))
            if not titles or titles[-1][1] != title:
                titles.append((number + index - 1, title))
        lines[index] = line.removeprefix(prefix)
    return b"\n".join(lines)
