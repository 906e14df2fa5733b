"""Bytes as text: UTF-8, unless a byte-order mark says UTF-16. What cannot be read becomes U+FFFD."""

import codecs
import io
from typing import TYPE_CHECKING, BinaryIO

import webencodings

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK_BYTES = 256 << 10


def decode(data: bytes) -> str:
    return str(webencodings.decode(data, webencodings.UTF8)[0])


def decode_start(data: bytes) -> str:
    """Decodes UTF-8 that was cut at a number of bytes. A character that the cut has split is left out."""
    return codecs.utf_8_decode(data, "replace", False)[0]


class Transcoder:
    """Turns a stream's chunks into valid UTF-8."""

    def __init__(self) -> None:
        self._decoder = webencodings.IncrementalDecoder(webencodings.UTF8)

    def __call__(self, chunk: bytes, *, final: bool = False) -> bytes:
        return str(self._decoder.decode(chunk, final)).encode()


def as_utf_8(source: BinaryIO) -> BinaryIO:
    return io.BufferedReader(_Transcoded(source))


class _Transcoded(io.RawIOBase):
    def __init__(self, source: BinaryIO) -> None:
        self._source, self._transcode = source, Transcoder()
        self._ready, self._ended = io.BytesIO(), False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not (count := self._ready.readinto(buffer)) and not self._ended:
            chunk = self._source.read(CHUNK_BYTES)
            self._ready, self._ended = io.BytesIO(self._transcode(chunk, final=not chunk)), not chunk
        return count
