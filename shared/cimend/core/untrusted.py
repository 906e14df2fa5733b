"""Escaping text from logs, branches and models, so that it cannot act as markup, a mention or a command."""

import re

BREAK = "\u200b"  # a zero-width space
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
_ACTIVE = re.compile(
    r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?=(?:issues|pull)/\d)|\[(?=(?:skip|no|ci|actions) )|skip-(?=checks)", re.IGNORECASE
)
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[-+#=]|(?<=\d)[.)](?= )")
_LINKED = re.compile(r":(?=//|\w+:)|(?<=www)(?=\.)", re.IGNORECASE)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _literal(text: str) -> str:
    # cimend finds its own markers by searching the raw text, where a code fence is no protection.
    return _INVISIBLE.sub("", text).replace("<!--", f"<!{BREAK}--")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, limit: int = 500) -> str:
    """Returns an inline code span in Markdown, in which nothing is a mention, a reference or markup."""
    line = cut(" ".join(_literal(text).split()), limit) or " "
    ticks, pad = _ticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def block(text: str, language: str = "text", limit: int = 8000) -> str:
    body = cut(_literal(text).rstrip("\n"), limit)
    return f"{_ticks(body, 3)}{language}\n{body}\n{_ticks(body, 3)}"


def prose(text: str, limit: int = 1000) -> str:
    """Returns a sentence in Markdown. What it quotes in backticks is code, and nothing else in it is markup."""
    parts = re.split(r"`([^`]+)`(?!`)", cut(" ".join(_literal(text).split()), limit))
    return "".join(code(part, limit) if position % 2 else _escaped(part) for position, part in enumerate(parts))


def _escaped(text: str) -> str:
    inert = _LINKED.sub(lambda found: found[0] + BREAK, _ACTIVE.sub(lambda found: found[0] + BREAK, text))
    return _MARKUP.sub(lambda found: f"\\{found[0]}", inert)


def line(text: str, limit: int = 200) -> str:
    """Escapes text for a title or commit message, so that it cannot close an issue, mention anyone or skip CI."""
    return cut(_ACTIVE.sub(lambda found: found[0] + BREAK, " ".join(_literal(text).split())), limit)
