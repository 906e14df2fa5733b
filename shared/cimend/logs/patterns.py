"""Regular expressions for untrusted text: RE2's time is linear whatever the pattern and the line."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Protocol, cast

import re2

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 96 << 20
# Bytes, not characters: a pattern's "." then needs one state rather than UTF-8's many.
_OPTIONS.encoding = re2.Options.Encoding.LATIN1


class Match(Protocol):
    def span(self, group: int = 0) -> tuple[int, int]: ...
    def groupdict(self) -> dict[bytes, bytes | None]: ...


class Pattern(Protocol):
    def search(self, text: bytes, pos: int = 0) -> Match | None: ...
    def finditer(self, text: bytes) -> Iterator[Match]: ...


@lru_cache(maxsize=2048)
def compile(pattern: str) -> Pattern:
    try:
        return cast(Pattern, re2.compile(pattern.encode(), _OPTIONS))
    except re2.error as error:
        raise ValueError(_text(error.args[0])) from None


def fields(match: Match) -> dict[str, str]:
    """Returns the named groups that matched something."""
    return {_text(name): _text(value) for name, value in match.groupdict().items() if value}


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")


def any_of(patterns: Sequence[str]) -> Callable[[bytes], list[int]]:
    """Returns a function that finds, in one pass over a line, the indices of the patterns that match, unordered."""
    matcher = re2.Set.SearchSet(_OPTIONS)
    for pattern in patterns:
        matcher.Add(pattern.encode())
    matcher.Compile()
    # The wrapper around this call takes as long as the match.
    return cast(Callable[[bytes], list[int]], matcher._set.Match)
