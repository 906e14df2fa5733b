"""cimend's parts of a body that people may edit too."""

import re
from collections.abc import Mapping

from cimend.core.values import derive_id
from cimend.forge.issue_format import TABLE_HEADER


def marker(kind: str, id: str) -> str:
    return f"<!-- cimend:{kind} {id} -->"


def section(name: str, text: str) -> str:
    return f"{marker(name, _checksum(text))}\n{text}\n<!-- /cimend:{name} -->"


def with_sections(body: str, sections: Mapping[str, str]) -> str:
    """An adopted issue gains its one section. If rewriting a section took the table away, its own section follows."""
    before = body
    for name, text in sections.items():
        takes_table = TABLE_HEADER in text and TABLE_HEADER in before and TABLE_HEADER not in body
        body = _with_section(body, name, text, add=takes_table or (len(sections) == 1 and bool(text)))
    return body


def _with_section(body: str, name: str, text: str, *, add: bool) -> str:
    """A section that a person has edited or removed stays as they left it, and so does all around it."""
    found = re.search(rf"(?s)<!-- cimend:{name} (\w+) -->\r?\n(.*?)\r?\n<!-- /cimend:{name} -->", body)
    if not found:
        return f"{body}\n\n{section(name, text)}" if add else body
    if found[1] != _checksum(found[2]) or found[1] == _checksum(text):
        return body
    return body[: found.start()] + section(name, text) + body[found.end() :]


def _checksum(text: str) -> str:
    # GitHub's editor changes line ends throughout when someone edits any part.
    return derive_id(*text.split())[:10]
