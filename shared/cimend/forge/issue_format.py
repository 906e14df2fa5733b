"""The parts of an issue that programs read: its labels, its title and its table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cimend.core import untrusted
from cimend.events.enums import Label
from cimend.events.ids import ForgeNumber

FAILURE, NEEDS_HUMAN = "ci-failure", "needs-human"
TABLE_HEADER = "| Field | Value |"

_PLAIN = re.compile(r"[\w ./:,()=+-]*")


@dataclass(frozen=True)
class ParsedIssue:
    branch: str
    job: str
    step: str
    log_lines: str
    pull: ForgeNumber | None
    fingerprint: str  # only cimend's own issues have one


def title(branch: str, job: str) -> str:
    return f"[{untrusted.line(branch, 140)}] {untrusted.line(job, 100)} job failed"


def table(rows: dict[str, str]) -> str:
    return "\n".join([TABLE_HEADER, "|---|---|", *(f"| {key} | {_cell(key, value)} |" for key, value in rows.items())])


def is_plain_link(url: str) -> bool:
    """Whether the address has nothing that could end a link, or start other markup."""
    return bool(re.fullmatch(r"https?://[\w./:%-]{1,400}", url))


def _cell(key: str, value: str) -> str:
    """Formats a table cell. It is left unquoted where that is safe, since other automation expects that."""
    harmless = (
        _PLAIN.fullmatch(value) and untrusted.line(value, 500) == value and not re.search(r"(?i)://|www\.", value)
    )
    is_title = re.fullmatch(r"\[[\w./-]+\] [\w .,-]+", value)
    return (
        value
        if harmless or (key.endswith("URL") and is_plain_link(value)) or is_title
        else untrusted.code(value).replace("|", "\\|")
    )


def fingerprint_marker(fingerprint: str) -> str:
    return f"<!-- cimend:fingerprint {fingerprint} -->"


def parse(title: str, body: str) -> ParsedIssue | None:
    named = re.fullmatch(r"\[(.+?)\] (.+) job failed", title.replace(untrusted.BREAK, "").strip(), re.IGNORECASE)
    rows = {}
    for line in body.splitlines():
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))]
        if len(cells) == 2:
            rows[cells[0].strip("*`_ ").lower()] = cells[1].strip("`").strip().replace("\\|", "|")
    if not named or "stepname" not in rows:
        return None
    pull = re.search(r"/pull/(\d{1,9})\b", rows.get("prurl", ""))
    fingerprint = re.search(r"<!-- cimend:fingerprint (\S+) -->", body)
    job, lines = rows.get("jobname") or named[2], rows.get("loglinenumbers", "")
    return ParsedIssue(
        named[1],
        job,
        rows["stepname"],
        lines,
        ForgeNumber(int(pull[1])) if pull else None,
        fingerprint[1] if fingerprint else "",
    )


def lifecycle_label(names: Iterable[str]) -> Label | None:
    present = {name.lower() for name in names}
    return next((label for label in (Label.PENDING_MERGE, Label.FLAKY, Label.FIX_PENDING) if label in present), None)
