"""Taking secrets out of text, without moving any line."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from cimend.logs import patterns, secret_names, secret_shapes, secret_values
from cimend.logs.secret_shapes import Finder
from cimend.logs.secret_values import Span

MASK = "[redacted]"

_FINDERS = secret_shapes.FINDERS | secret_names.FINDERS
_ENDS_A_WORD = re.compile(rb"[\s\"'\\]")
_TAKES_A_SCRIPT = re.compile(rb"-[a-z]*c")
_KEY_EDGE = re.compile(rb"-----(BEGIN|END) [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_RUN = re.compile(rb"[A-Za-z0-9+/]{40,}={0,2}")
_KEY_SHORT_RUN = re.compile(rb"(?<![A-Za-z0-9+/=\\])[A-Za-z0-9+/=]{4,64}(?=\\n|[\"',\\ ]*$)")
KEY_LINES = 200  # more than any real key has
KEY_GAP = 4  # lines without key material, such as headers, that may come between those with it


@cache
def _compiled() -> tuple[patterns.Pattern, Callable[[bytes], list[int]], list[tuple[str, Finder]]]:
    anywhere = patterns.compile("(?m)" + "|".join(re.sub(r"(?<!\\)\((?!\?)", "(?:", f"({p})") for p in _FINDERS))
    return anywhere, patterns.any_of(list(_FINDERS)), list(_FINDERS.items())


def _secrets(data: bytes, only: Finder | None = None) -> Iterator[Span]:
    """Yields the span of each secret, in no order. No span crosses a line break."""
    anywhere, candidates, finders = _compiled()
    position = 0
    while position < len(data) and (found := anywhere.search(data, position)):
        start = max(data.rfind(b"\n", position, found.span()[0]) + 1, position)
        end = stop if (stop := data.find(b"\n", start)) >= 0 else len(data)
        line, position = data[start:end], end + 1
        for pattern, find in (finders[index] for index in candidates(line)):
            masked_to = 0
            for match in patterns.compile(pattern).finditer(line) if only in (None, find) else ():
                if start + match.span()[1] >= masked_to:  # or a long value would be read again and again
                    for span in find(data, start, match):
                        masked_to = span[1]
                        yield span


def _mask(data: bytes, spans: Iterable[Span]) -> bytes:
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [data[position:start], MASK.encode()]
        position = max(position, end)
    return b"".join([*parts, data[position:]])


def redact(data: bytes) -> bytes:
    data = _mask(data, _secrets(data))
    return _redact_keys(data) if b"PRIVATE KEY" in data else data


def _redact_keys(data: bytes) -> bytes:
    """Work inwards from each edge of a key, since a log may hold only its start or only its end."""
    lines = data.split(b"\n")

    mask = MASK.encode()

    def walk(edge: int, step: int) -> None:
        gap = 0
        for number in range(edge + step, edge + step * KEY_LINES, step):
            if not 0 <= number < len(lines) or b"PRIVATE KEY" in lines[number] or gap > KEY_GAP:
                return
            lines[number], runs = _KEY_RUN.subn(mask, lines[number])
            # A key's last line is short: the one before its end, or the one at which the log was cut.
            is_last = number == edge - 1 or (step > 0 and not gap and number > edge + 1 and b" " not in lines[number])
            if not runs and is_last:
                lines[number] = _KEY_SHORT_RUN.sub(mask, lines[number][:1000], 1)
            gap = 0 if runs else gap + 1

    for edge, line in enumerate(lines):
        if b"PRIVATE KEY" in line and (found := _KEY_EDGE.findall(line)):
            lines[edge] = _KEY_RUN.sub(mask, line)
            if found[-1] == b"BEGIN":
                walk(edge, 1)
            if found[0] == b"END":
                walk(edge, -1)
    return b"\n".join(lines)


def redact_text(text: str) -> str:
    return redact(text.encode(errors="replace")).decode(errors="replace")


def credentials(source: str) -> set[bytes]:
    """Returns the strings in a source file that are certainly credentials."""
    data = source.encode(errors="replace")
    lines = data.split(b"\n") if b"PRIVATE KEY" in data else []
    tokens = {data[start:end] for start, end in _secrets(data, only=secret_shapes.token)}
    return tokens | {after.strip() for line, after in pairwise(lines) if _KEY_EDGE.findall(line) == [b"BEGIN"]}


def redact_values(text: str, environment: Mapping[str, str]) -> str:
    """Mask the values of variables that are named like secrets, whatever their shape."""
    values = {
        spelling
        for name, value in environment.items()
        if secret_names.is_secret_variable(name) and len(value) >= 8
        if not secret_values.is_path(value.encode(errors="replace"))
        for spelling in _spellings(value)
    }
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, MASK + "\n" * value.count("\n"))
    return text


def _spellings(value: str) -> set[str]:
    """Returns the value as it is, and as a shell or JSON would quote it."""
    in_single_quotes = {value.replace("'", quote) for quote in ("'\\''", "'\"'\"'", "\\'")}
    return {value, *in_single_quotes, re.sub(r'(["$`\\])', r"\\\1", value), json.dumps(value)[1:-1]}


def redact_command(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Returns the command as a line of shell. Its words are masked first, since quoting would disguise a secret."""
    words = [redact_values(word, environment).encode(errors="replace") for word in command]
    # Search the words joined, with their own spaces and quotes replaced. A script argument is searched separately.
    flat = [
        b"_" * len(word) if _TAKES_A_SCRIPT.fullmatch(previous) and b" " in word else _ENDS_A_WORD.sub(b"_", word)
        for previous, word in pairwise([b"", *words])
    ]
    spans, masked, start = list(_secrets(b" ".join(flat))), [], 0
    for word in words:
        end = start + len(word)
        within = [(max(first - start, 0), last - start) for first, last in spans if first < end and last > start]
        # A value that starts at a space was seen only because the word was flattened.
        own = [(first, last) for first, last in within if not (first and word[first : first + 1].isspace())]
        masked.append(redact(_mask(word, [*own, *_secrets(word)])).decode(errors="replace"))
        start = end + 1
    return shlex.join(masked)


def without_credentials(urls: str) -> str:
    """Removes the user and the password from each URL in the text."""
    return re.sub(r"(?<=://)(?:(?!://)[^\s,])*@", "", urls)


def may_end_in_key(tail: bytes) -> bool:
    """Returns whether text with this ending may stop in the middle of a private key."""
    return b"PRIVATE KEY" in tail or bool(re.search(rb"[A-Za-z0-9+/]{60}", tail[-200:]))
