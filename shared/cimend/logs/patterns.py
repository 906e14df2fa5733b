"""Regular expressions for untrusted text: RE2's time is linear whatever the pattern and the line."""

from collections.abc import Iterator, Sequence
from typing import Protocol, cast

import re2

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 64 << 20


class Match(Protocol):
    def span(self, group: int = 0) -> tuple[int, int]: ...
    def groupdict(self) -> dict[bytes, bytes | None]: ...


class Pattern(Protocol):
    def search(self, text: bytes, pos: int = 0) -> Match | None: ...
    def finditer(self, text: bytes) -> Iterator[Match]: ...


def compile(pattern: str) -> Pattern:
    try:
        return cast(Pattern, re2.compile(pattern.encode(), _OPTIONS))
    except re2.error as error:
        said = error.args[0]
        raise ValueError(said.decode(errors="replace") if isinstance(said, bytes) else said) from None


def fields(match: Match) -> dict[str, str]:
    """The named groups that took part."""
    found = match.groupdict().items()
    return {_text(name): _text(value) for name, value in found if value}


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="ignore")


class PatternSet:
    """Many patterns, tried in one pass over a line."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._set = re2.Set.SearchSet(_OPTIONS)
        for pattern in patterns:
            self._set.Add(pattern.encode())
        self._set.Compile()

    def matching(self, line: bytes) -> list[int]:
        return sorted(self._set.Match(line) or ())
