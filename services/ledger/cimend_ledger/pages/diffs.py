"""A patch, as the files and lines that a page shows. No change in it may be invisible."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from cimend.core import untrusted
from cimend.logs.redact import MASK

MOST_LINES = 1500
LINE_CHARACTERS = 2000
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")
_KINDS = {"+": "added", "-": "removed", "\\": "remark"}
_NOTES = {
    "new file mode": "new file",
    "deleted file mode": "deleted",
    "new mode 100755": "made executable",
    "new mode 100644": "no longer executable",
    "Binary files": "binary",
    "GIT binary patch": "binary",
}
_BLANKS = {" ": "space", "\t": "tab"}


@dataclass
class Line:
    kind: str  # added, removed, same, hunk or remark
    text: str  # without its sign
    number: int | None = None  # in the old file if it is removed, and otherwise in the new
    changed: range = range(0)  # the characters in which it differs from the line that it replaces
    is_respaced: bool = False  # it differs from that line in white space alone

    @property
    def pieces(self) -> Iterator[tuple[str, str]]:
        """Its text in pieces, each with the classes that make it visible."""
        text = untrusted.cut(self.text, LINE_CHARACTERS)
        if self.kind not in ("added", "removed"):
            yield "", text.removesuffix("\r")
            return
        end = len(text.rstrip(" \t\r"))
        if not self.changed and end == len(text) and text.isprintable():
            yield "", text
            return

        def classes(at: int) -> str:
            character, is_changed = text[at], at in self.changed and (text[at].isspace() or not self.is_respaced)
            if character in _BLANKS:
                is_drawn = at >= end or (is_changed and (self.is_respaced or _is_padding(text, at)))
                look = _BLANKS[character] if is_drawn else ""
            elif character == "\r" and at == len(text) - 1:
                look = "unseen" if is_changed or not self.changed else "ending"
            else:
                look = "unseen" if _is_unseen(character) else ""
            return f"{'changed' * is_changed} {look}".strip()

        for look, positions in groupby(range(len(text)), classes):
            piece = "".join(text[at] for at in positions)
            if look != "ending":
                yield look, " ".join(map(_name_of, piece)) if look.endswith("unseen") else piece


@dataclass
class File:
    name: str
    notes: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    def texts(self, kind: str) -> list[str]:
        return [line.text for line in self.lines if line.kind == kind]


@dataclass(frozen=True)
class Diff:
    files: list[File]
    more_lines: int  # that are not shown
    flaw: str | None  # why `git apply` cannot make the change from it


def read(patch: bytes) -> Diff:
    *head, rest = patch.removesuffix(b"\n").split(b"\n", MOST_LINES)
    more = rest.count(b"\n") + 1 if len(head) == MOST_LINES else 0
    files: list[File] = []
    old = new = 0
    for raw in head if more else (*head, rest):
        text = raw.decode(errors="surrogateescape")
        if text.startswith("diff --git ") or not files:
            files.append(File(_name(text.removeprefix("diff --git "))))
        elif hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            files[-1].lines.append(Line("hunk", text))
        elif not files[-1].lines:
            _read_header(files[-1], text)
        else:
            kind = _KINDS.get(text[:1], "same")
            files[-1].lines.append(Line(kind, text[1:], {"removed": old, "remark": None}.get(kind, new)))
            old, new = old + (kind in ("same", "removed")), new + (kind in ("same", "added"))
    for file in files:
        _mark_changes(file)
        if (note := _spacing_note(file)) and not (more and file is files[-1]):
            file.notes.append(note)
    return Diff(files, more, _flaw(patch))


def _flaw(patch: bytes) -> str | None:
    if MASK.encode() in patch:
        return (
            f"The stored patch is not exact: it has {MASK} where cimend masked what looked like a secret. "
            "`git apply` may refuse it, or write the mask into your file."
        )
    if b"\nBinary files " in patch:
        return "The fix changes a binary file, whose contents the stored patch does not hold."
    return None


def _read_header(file: File, text: str) -> None:
    if text.startswith(("rename to ", "copy to ")):
        file.name = _unquoted(text.split(" ", 2)[2])
    elif text.startswith(("rename from ", "copy from ")):
        file.notes.append(f"{'renamed' if text[0] == 'r' else 'copied'} from {_unquoted(text.split(' ', 2)[2])}")
    file.notes += [note for start, note in _NOTES.items() if text.startswith(start)]


def _name(both: str) -> str:
    """Takes `a/name b/name`. A name may itself have ` b/`, but the two are equally long unless it is a rename."""
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    """git writes a name that has an accent, a quote or a control character as a C string, with bytes in octal."""
    data = name.encode(errors="surrogateescape")
    if re.fullmatch(rb'"(?:[^\\"]|\\[abtnvfr"\\]|\\[0-3][0-7][0-7])*+"', data):
        data = codecs.decode(data[1:-1], "unicode_escape").encode("latin-1")
    return untrusted.cut(data.decode(errors="backslashreplace"), LINE_CHARACTERS)


def _mark_changes(file: File) -> None:
    """Where some lines replace as many others, finds the part of each that differs."""
    lines = (line for line in file.lines if line.kind != "remark")
    for _, group in groupby(lines, lambda line: line.kind in ("added", "removed")):
        block = list(group)
        removed, added = ([line for line in block if line.kind == kind] for kind in ("removed", "added"))
        for before, after in zip(removed, added, strict=True) if len(removed) == len(added) else ():
            start = _alike(before.text, after.text)
            end = _alike(before.text[start:][::-1], after.text[start:][::-1])
            before.is_respaced = after.is_respaced = _squashed([before.text]) == _squashed([after.text])
            if start + end or before.is_respaced:
                before.changed, after.changed = (range(start, len(line.text) - end) for line in (before, after))


def _alike(one: str, other: str) -> int:
    """The length of their common start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def _squashed(texts: list[str]) -> str:
    return "".join("".join(texts).split())


def _spacing_note(file: File) -> str | None:
    removed, added = file.texts("removed"), file.texts("added")
    if not (removed or added) or _squashed(removed) != _squashed(added):
        return None
    if removed == added:  # lines that have moved, or the last one
        return "only the line break at the end changes" if file.texts("remark") else None
    if [text.removesuffix("\r") for text in removed] == added:
        return "only line ends change, from CRLF to LF"
    if removed == [text.removesuffix("\r") for text in added]:
        return "only line ends change, from LF to CRLF"
    return "only white space changes"


def _is_padding(text: str, at: int) -> bool:
    """Whether a blank is more than the one between two words."""
    return text[at] == "\t" or not at or text[at - 1] in _BLANKS or text[at + 1 : at + 2] in _BLANKS


def _is_unseen(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zs", "Zl", "Zp")


def _name_of(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # a byte that is not UTF-8
        return f"0x{ord(character) & 0xFF:X}"
    return "CR" if character == "\r" else f"U+{ord(character):04X}"
