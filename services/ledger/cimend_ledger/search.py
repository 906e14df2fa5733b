"""What a failure is found by, and what a search asks for.

An index of words narrows the failures down, and their text decides. The words are split here, since Postgres's own
parser would keep `tests/test_cart.py::test_total` in a few odd pieces, and its trigrams need an extension.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from cimend.core.errors import Problem
from cimend.projections.failure_history import FailureHistory

KEY_CHARACTERS = 16
MAX_KEYS = 12_000  # of a failure, which keeps them within a tsvector's megabyte
MAX_TERMS, MAX_LOOKUPS = 32, 6  # of a search

_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff"  # scripts with no spaces, in which a word may start anywhere
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_INNER_START = re.compile(r"(?<=[a-z0-9])[A-Z]|(?<=[A-Z])(?:[A-Z](?=[a-z])|[0-9])")  # typeError, HTTPError, TS2322
_TERM = re.compile(r'["“”]([^"“”]*)["“”]?|([^\s"“”]+)')
_PULL = re.compile(r"#0*([0-9]{1,12})")


def text_of(history: FailureHistory) -> str:
    """A line for each thing that a failure is found by, so that a phrase cannot span two."""
    lines = (" ".join(part.replace("\0", "").split()) for part in dict.fromkeys(_parts(history)) if part)
    return "\n".join(lines)


def _parts(history: FailureHistory) -> Iterator[str | None]:
    for each in history.rounds:
        failure, run, reading = each.failure, each.failure.run, each.failure.reading
        yield from (failure.failure_id, reading.fingerprint, failure.repository.name, failure.repository.path)
        yield from (run.commit, run.head, *failure.job.titles, failure.job.failed_step, reading.summary)
        if each.fix:
            yield from (each.fix.commit, each.fix.branch)
        yield from (line.text for line in reading.evidence)
        if each.analysis:
            yield from (each.analysis.diagnosis.root_cause, *each.analysis.diagnosis.evidence)
        yield from (*reading.failed_tests, *reading.files)


def columns(text: str, pull: int | None) -> dict[str, str]:
    folded = text.casefold()
    inner = (
        _WORD.match(text[at.start() : at.start() + KEY_CHARACTERS].casefold()) for at in _INNER_START.finditer(text)
    )
    words = chain(_WORD.findall(folded), (word[0] for word in inner if word))
    signs = map(_sign, sorted(sign for sign in set(folded) if not (sign.isalnum() or sign.isspace())))
    keys = islice(chain(dict.fromkeys(word[:KEY_CHARACTERS] for word in words), signs), MAX_KEYS)
    return {"text": folded, "keys": " ".join([*([f"#{pull}"] if pull else []), *keys])}


@dataclass(frozen=True)
class Query:
    keys: str  # as a tsquery; empty if nothing was asked for
    phrases: tuple[str, ...]  # the text has each of them

    @classmethod
    def parse(cls, asked: str) -> Self:
        pulls, phrases = set[str](), set[str]()
        for quoted, word in _TERM.findall(asked):
            if pull := _PULL.fullmatch(word):
                pulls.add(f"'#{pull[1]}'")
            elif phrase := " ".join((quoted or word).casefold().split()):
                phrases.add(phrase)
        if len(pulls) + len(phrases) > MAX_TERMS:
            raise Problem(f"a search takes up to {MAX_TERMS} words; put a longer message in quotes")
        # The longest are likely to be the rarest, and each lookup of a common word reads much of the index.
        lookups = sorted({key for phrase in phrases for key in _lookups(phrase)}, key=_longest_first)[:MAX_LOOKUPS]
        return cls(" & ".join([*sorted(pulls), *lookups]), tuple(sorted(phrases, key=_longest_first)))


def _lookups(phrase: str) -> Iterator[str]:
    if not _WORD.search(phrase):
        yield from (f"'{_sign(sign)}'" for sign in phrase if not sign.isspace())
    for word in _WORD.finditer(phrase):
        yield f"'{word[0][:KEY_CHARACTERS]}'" + (":*" if word.end() == len(phrase) else "")  # it may stop mid-word


def _sign(sign: str) -> str:
    """The key for a character such as % or ✗, so that a term with no letter or digit has the index too."""
    return f"u+{ord(sign):04x}"


def _longest_first(text: str) -> tuple[int, str]:
    return -len(text), text
