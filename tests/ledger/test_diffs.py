"""How a page shows git's own patches."""

import os
import subprocess

import pytest

from cimend_ledger.pages import diffs


@pytest.fixture
def changed(tmp_path):
    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(
            ["git", *arguments], cwd=tmp_path, env=environment, check=True, capture_output=True
        ).stdout

    def tree(files):
        git("rm", "-rfq", "--ignore-unmatch", ".")
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(data)
        git("add", "--all")
        return git("write-tree").strip()

    git("init", "-q")
    return lambda before, after, *options: diffs.read(git("diff-tree", "-p", *options, tree(before), tree(after)))


def marks(file):
    return [(line.kind, look, text) for line in file.lines for look, text in line.pieces if look]


def test_names_are_shown_as_they_are_spelt(changed):
    names = sorted(["café.py", "my notes.txt", "a b/c b.txt", 'say "hi".md', "日本 語.txt", "back\\slash"])
    assert [file.name for file in changed({}, dict.fromkeys(names, b"x\n")).files] == names


def test_a_file_says_whether_it_is_new_deleted_or_renamed(changed):
    diff = changed({"é.txt": b"same\n", "old": b"gone\n"}, {"è è.txt": b"same\n", "new": b""}, "-M")
    notes = {file.name: file.notes for file in diff.files}
    assert notes == {"new": ["new file"], "old": ["deleted"], "è è.txt": ["renamed from é.txt"]}


@pytest.mark.parametrize(
    ("before", "after", "note", "shown"),
    [
        (b"a\r\n", b"a\n", "only line ends change, from CRLF to LF", [("removed", "changed unseen", "CR")]),
        (b"a\n", b"a\r\n", "only line ends change, from LF to CRLF", [("added", "changed unseen", "CR")]),
        (b"a  \n", b"a\n", "only white space changes", [("removed", "changed space", "  ")]),
        (b"a=1\n", b"a= 1\n", "only white space changes", [("added", "changed space", " ")]),
        (
            b"\ta\n",
            b"  a\n",
            "only white space changes",
            [("removed", "changed tab", "\t"), ("added", "changed space", "  ")],
        ),
        (b"a", b"a\n", "only the line break at the end changes", []),
        (b"\xef\xbb\xbfa\n", b"a\n", None, [("removed", "changed unseen", "U+FEFF")]),
        (b"caf\xe9\n", b"caf\n", None, [("removed", "changed unseen", "0xE9")]),
        (b"a = 1\r\n", b"a = 2\r\n", None, [("removed", "changed", "1"), ("added", "changed", "2")]),
    ],
)
def test_no_change_is_invisible(changed, before, after, note, shown):
    (file,) = changed({"f": before}, {"f": after}).files
    assert (file.notes, marks(file)) == ([note] if note else [], shown)


def test_lines_have_their_numbers_and_one_that_looks_like_a_header_is_kept(changed):
    (file,) = changed({"f": b"a\n-- b\nc\n"}, {"f": b"a\nc\n++ d\n"}).files
    lines = [(line.kind, line.number, line.text) for line in file.lines[1:]]
    assert lines == [("same", 1, "a"), ("removed", 2, "-- b"), ("same", 2, "c"), ("added", 3, "++ d")]


def test_a_patch_says_what_it_leaves_out_and_why_it_cannot_be_applied(changed):
    long = changed({}, {"f": b"x\n" * 2000})
    assert (len(long.files[0].texts("added")) + long.more_lines, long.flaw) == (2000, None)
    assert "not exact" in changed({}, {"f": b"token = [redacted]\n"}).flaw
    assert "binary" in changed({}, {"f": b"\0\1"}).flaw
