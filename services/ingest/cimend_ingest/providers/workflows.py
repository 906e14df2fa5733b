"""What a workflow file says of a job: its legs, what it needs, and how its steps ran.

The file comes from the commit that failed, so it is untrusted and may have any shape.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

import yaml

from cimend.events.ci import Check
from cimend.logs.redact import redact_text

MAX_BYTES = 512 * 1024
_EXPRESSION = re.compile(r"\$\{\{(.{0,300}?)\}\}")


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


@dataclass(frozen=True)
class Workflow:
    top: dict[str, Any]

    @classmethod
    def parse(cls, data: bytes | None) -> Self:
        try:
            # Every value stays text, so that Python 3.10 does not become 3.1.
            return cls(table(yaml.load(data, yaml.BaseLoader) if data and len(data) <= MAX_BYTES else None))
        except (yaml.YAMLError, RecursionError):
            return cls({})

    @property
    def _jobs(self) -> dict[str, dict[str, Any]]:
        return {id: table(job) for id, job in table(self.top.get("jobs")).items()}

    def _id_of(self, shown: str) -> str | None:
        names = {id: text(job.get("name")) or id for id, job in self._jobs.items()}
        fitting = [id for id, name in names.items() if _fits(name, shown)]
        return max(fitting, key=lambda id: len(_EXPRESSION.sub("", names[id])), default=None)

    def name_and_leg(self, shown: str) -> tuple[str, str]:
        shown, id = redact_text(shown), self._id_of(shown)
        job = self._jobs.get(id or "", {})
        if id and _EXPRESSION.search(text(job.get("name"))):
            return id, shown
        if id and "matrix" not in table(job.get("strategy")) and "uses" not in job:
            return shown, ""
        name, _, leg = shown.partition(" (")
        return (name, leg[:-1]) if leg.endswith(")") else (shown, "")

    def needs_any(self, shown: str, others: Sequence[str]) -> bool:
        pending = [self._id_of(shown)]
        needed: set[str] = set()
        while pending:
            needs = self._jobs.get(pending.pop() or "", {}).get("needs", [])
            fresh = {text(need) for need in (needs if isinstance(needs, list) else [needs])} - needed
            needed |= fresh
            pending += fresh
        return any(self._id_of(other) in needed for other in others if other != shown)

    def check(self, shown: str, step_name: str, command: str) -> Check | None:
        """`command` is the script as the log shows it, with its expressions worked out."""
        if not command:
            return None
        job = self._jobs.get(self._id_of(shown) or "", {})
        steps = [table(step) for step in job.get("steps", [])] if isinstance(job.get("steps"), list) else []
        step = next((step for step in steps if "run" in step and _fits(_title(step), step_name)), {})
        places = (step, *(table(table(level.get("defaults")).get("run")) for level in (job, self.top)))
        directory = next((text(place["working-directory"]) for place in places if "working-directory" in place), ".")
        inside = not directory.startswith(("/", "$")) and ".." not in PurePosixPath(directory).parts
        return Check(command, str(PurePosixPath(directory)) if inside else ".")


def _title(step: dict[str, Any]) -> str:
    return text(step.get("name")) or "Run " + text(step.get("run")).strip().partition("\n")[0]


def _fits(template: str, shown: str) -> bool:
    """Whether a name with expressions in it could have come out as `shown`."""
    first, *rest = _EXPRESSION.sub("\0", template).split("\0")
    if not rest:
        return shown == first or shown.startswith((f"{first} (", f"{first} / "))
    position = len(first) if shown.startswith(first) else -1
    for part in rest:
        position = found + len(part) if position >= 0 and (found := shown.find(part, position)) >= 0 else -1
    return position >= 0
