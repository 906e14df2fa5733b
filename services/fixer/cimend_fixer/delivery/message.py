"""A fix's commit message."""

import re
import textwrap

from cimend.core import untrusted
from cimend.events.catalogue import FixAttempted
from cimend.forge import commits
from cimend.wording.proof import PROOF_LOCATIONS
from cimend_fixer.delivery.conventions import Conventions, is_conventional
from cimend_fixer.repair.plan import CHECKS
from cimend_fixer.state import FixOrder

USUAL_SUBJECT, CONVENTIONAL_SUBJECT = "Fix: {summary}", "fix: {summary}"
LONGEST_SUMMARY, SHORTEST_SUMMARY, LONGEST_JOB = 100, 10, 30
INDENT = "    "


def commit_message(order: FixOrder, attempt: FixAttempted, conventions: Conventions, author: str) -> str:
    settings, summary = order.settings, untrusted.line(attempt.summary) or "fix the failing check"
    template = settings.commit_subject or (CONVENTIONAL_SUBJECT if conventions.is_conventional else USUAL_SUBJECT)
    is_linted = conventions.is_conventional or is_conventional(template)
    subject, is_cut = _subject(template, summary, order.failure.job.title, conventions if is_linted else None)
    excused = [
        f"`{check.command}` fails as it did before"
        for check in attempt.checks
        if check.failed_before and check.name not in CHECKS
    ]
    paragraphs = [
        commits.OPENING,
        INDENT + untrusted.line(order.diagnosis.root_cause, 500),
        *(["What changed:", INDENT + summary] if is_cut or "{summary}" not in template.lower() else []),
        f"What passed on this tree, {PROOF_LOCATIONS[attempt.proved_in]}:",
        "\n".join(INDENT + untrusted.line(check.command) for check in attempt.checks if check.passed),
        *(f"Not proved: {untrusted.line(gap.detail, 400)}" for gap in attempt.gaps),
        *(f"For the reviewer: {untrusted.line(note)}" for note in (*attempt.notes, *excused)),
    ]
    # Release tools take these words at the start of a line, even an indented one, as a call for a major version.
    body = re.sub(r"(?i)\b(breaking)(?=[ -]change)", rf"\1{untrusted.BREAK}", "\n\n".join(paragraphs))
    if is_linted:
        body = "\n".join(_wrapped(line, conventions.line_length) for line in body.split("\n"))
    signs_off = conventions.signs_off if settings.sign_off is None else settings.sign_off
    return (
        f"{subject}\n\n{body}\n\n"
        f"{commits.FAILURE}: {order.mark}\n"
        f"{commits.FINGERPRINT}: {order.failure.job.fingerprint}\n"
        f"{commits.CHANGE}: {attempt.change or 'none'}\n"
        f"{commits.BASE}: {order.failure.run.commit}\n"
    ) + (f"{commits.SIGN_OFF}: {author}\n" if signs_off else "")  # last, where commitlint looks for it


def signed_off_by(author: str, message: str) -> str:
    """Returns the message with its sign-off, if it has one, in this author's name."""
    return re.sub(rf"(?m)^{commits.SIGN_OFF}: .*$", lambda _: f"{commits.SIGN_OFF}: {author}", message)


def pull_request(messages: str) -> tuple[str, str]:
    """Returns the title and the description for these commits. The title may become the subject of their squash."""
    # Indented text is a code block, and the messages hold nothing that can mention or close.
    title, _, body = messages.partition("\n")
    return title, re.sub(rf"(?m)^(?:Cimend-|{commits.SIGN_OFF}: ).*\n?", "", body)


def _subject(template: str, summary: str, job: str, linted: Conventions | None) -> tuple[str, bool]:
    """Returns the subject, and whether the summary had to be cut to fit."""
    job, plain = untrusted.line(job, LONGEST_JOB), summary

    def filled(limit: int) -> str:
        capitalised = untrusted.cut(summary[:1].upper() + summary[1:], limit)
        return template.strip().format(summary=untrusted.cut(plain, limit), Summary=capitalised, job=job)

    if not linted:
        return filled(LONGEST_SUMMARY), len(summary) > LONGEST_SUMMARY
    summary = summary.rstrip(". ") or "fix the failing check"
    plain = _uncapitalised(summary)
    limits = range(LONGEST_SUMMARY, SHORTEST_SUMMARY, -1)
    limit = next((each for each in limits if _length(filled(each)) <= linted.subject_length), SHORTEST_SUMMARY)
    return filled(limit), len(plain) > limit


def _uncapitalised(summary: str) -> str:
    """commitlint refuses a capital at the start, unless it is quoted. A name such as README keeps its capitals."""
    first, space, rest = summary.partition(" ")
    if first[0] == first[0].lower():
        return summary
    is_word = first[1:].replace("-", "").isalpha() and first[1:].islower()
    return f"{first.lower() if is_word else f'`{first}`'}{space}{rest}"


def _wrapped(line: str, limit: int) -> str:
    """What follows the first line is indented, so that it cannot pass for a trailer."""
    if _length(line) <= limit:
        return line
    width = max(limit - (_length(line) - len(line)), limit // 2)
    return textwrap.fill(line, width, subsequent_indent=INDENT, break_on_hyphens=False)


def _length(text: str) -> int:
    """As commitlint counts, in UTF-16."""
    return len(text.encode("utf-16-le", errors="replace")) // 2
