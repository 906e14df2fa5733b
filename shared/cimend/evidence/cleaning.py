"""Making what a report says fit to store: no secrets, colours or machine's folders, and of bounded size."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import msgspec

from cimend.events.location import Location
from cimend.events.test_results import TestResult
from cimend.evidence.found import Evidence, Finding, combined
from cimend.logs import secret_names, text
from cimend.logs.redact import redact_values
from cimend.logs.workspace_paths import in_repository

TEXT_CHARACTERS = 400
READ_CHARACTERS = 20_000  # far past what is kept, so that a secret is whole when it is looked for
KEPT_BYTES = 200_000  # of the tests, and of the findings: an event must fit into one message
MAX_SECONDS, MAX_LINE = 1e6, 10**9

_ANNOUNCES = re.compile(r"[\w.$]*:|.*panicked at \S+:|● Test suite failed to run")  # the next line says what

T = TypeVar("T")


def _within_size(items: tuple[T, ...]) -> tuple[T, ...]:
    sizes = accumulate(len(msgspec.json.encode(item)) for item in items)
    return items[: sum(size <= KEPT_BYTES for size in sizes)]


@dataclass(frozen=True)
class Cleaner:
    directory: str = ""  # where the check ran
    environment: Mapping[str, str] = field(default_factory=dict)  # the check's, whose secret values are masked

    def __call__(self, evidence: Evidence) -> Evidence:
        tests = tuple(
            TestResult(
                self._line(test.name) or "(no name)",
                test.outcome,
                round(test.seconds, 3) if 0 <= test.seconds <= MAX_SECONDS else 0,
                self._line(test.message),
                self._location(test.location),
            )
            for test in evidence.tests
        )
        findings = tuple(
            Finding(
                self._line(each.tool),
                self._line(each.rule),
                self._line(each.message),
                self._location(each.location),
                each.is_security,
            )
            for each in evidence.findings
        )
        return combined([Evidence(_within_size(tests), _within_size(findings))])

    @cached_property
    def _secrets(self) -> dict[str, str]:
        return {name: value for name, value in self.environment.items() if secret_names.is_secret_variable(name)}

    def _line(self, said: str) -> str:
        """Returns the first line that says something, cleaned as a log's line is."""
        masked = redact_values(said, self._secrets)[:READ_CHARACTERS]
        # The first line keeps a short text from being taken for an empty or oddly saved log.
        log = text.clean(f".\n{masked}".encode(errors="replace"), self.directory)
        lines = [line for n in range(2, min(log.count, 50) + 1) if (line := log.text(n).strip())]
        return next((line for line in lines if not _ANNOUNCES.fullmatch(line)), "".join(lines[:1]))[:TEXT_CHARACTERS]

    def _location(self, location: Location | None) -> Location | None:
        if not location or not (path := in_repository(self._line(location.path))):
            return None
        return Location(path, location.line if 0 < (location.line or 0) < MAX_LINE else None)
