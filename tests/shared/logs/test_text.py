"""However a log was saved, it reads the same."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from cimend.logs import reader, text
from tests.support.logs import ACTIONS, chatter, read

LINES = ACTIONS.encode().splitlines()
SAVED = {
    "time stamps": lambda line: b"2026-01-05T10:00:00.1234567Z " + line,
    "Jenkins' time stamps": lambda line: b"[2026-01-05T10:00:00.123Z] " + line,
    "times of day": lambda line: b"10:00:00 " + line,
    "colours": lambda line: b"\x1b[31;1m" + line.replace(b" ", b"\x1b[0m \x1b[38;5;9m") + b"\x1b[0m",
    "Jenkins' notes": lambda line: b"\x1b[8mha:////4Aq+x==\x1b[0m" + line,
    "progress bars": lambda line: b"10% error\r55%\r\x1b[2K" + line,
    "CRLF": lambda line: line + b"\r",
    "coloured CRLF": lambda line: b"\x1b[31m" + line + b"\r\x1b[0m",
    "byte-order marks": lambda line: b"\xef\xbb\xbf2026-01-05T10:00:00.1234567Z " + line,
    "NUL bytes": lambda line: b"\0" + line.replace(b"e", b"e\0"),
    "a 300 kB progress bar": lambda line: b"downloading\r" * 25_000 + line,
    "as gh prints it": lambda line: b"test (3.12)\tUNKNOWN STEP\t2026-01-05T10:00:00.1234567Z " + line,
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_it_reads_as_the_clean_log_does(save):
    assert read(b"\n".join(map(save, LINES))) == read(ACTIONS)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_a_log_with_a_byte_order_mark_keeps_every_letter(encoding):
    log = ACTIONS.replace("cart", "thé_上🍵")  # in UTF-16, 上 has the byte of a line feed
    assert log != ACTIONS
    assert read(("\ufeff" + log.replace("\n", "\r\n")).encode(encoding)) == read(log)


def test_a_character_is_whole_wherever_a_block_ends():
    log = ("🍵é" * 300 + "\n") * 400
    for saved in (log.encode(), log.encode("utf-16")):
        assert text.clean(saved).data == log.encode().rstrip()


def test_bytes_that_cannot_be_read_show_as_such():
    assert text.clean(b"caf\xe9.py\n\xffx\xc3").data.decode() == "caf\ufffd.py\n\ufffdx\ufffd"
    assert text.clean("thé".encode("utf-16")[:-1]).text(1) == "th\ufffd"
    assert read(ACTIONS.encode().replace(b"collected", b"\xff")).fingerprint == read(ACTIONS).fingerprint


def test_a_line_that_is_cut_at_the_limit_gains_no_such_mark():
    assert text.clean(("x" + "é" * 3000).encode()).text(1) == "x" + "é" * 1999
    redrawn = b"x" * (3 * text.BLOCK_BYTES - 4) + "\rthé au lait".encode()
    assert text.clean(redrawn).text(1) == "thé au lait"


def test_a_300_kb_line_changes_nothing_but_the_excerpt():
    long = ACTIONS.replace("collected 3 items", "collected " + "x" * 300_000)
    assert replace(read(long), excerpt=()) == replace(read(ACTIONS), excerpt=())


def test_gh_gives_the_step_its_name():
    titled = b"".join(
        b"test\t%b\t2026-01-05T10:00:00.1234567Z %b\n" % (b"Set up" if n < 6 else b"Unit tests", line)
        for n, line in enumerate(LINES)
    )
    assert read(titled).step == "Unit tests"


def test_past_the_size_limit_the_start_and_the_end_are_read_under_their_own_numbers():
    raw = f"first\n{chatter(200_000)}error: the last\n".encode()
    log = text.clean(raw, limit=1_500_000)
    reading = reader.read(log)
    assert (log.text(1), reading.headline.number) == ("first", 200_002)
    first, last = reading.left_out
    assert [bool(log.line(n)) for n in (first - 1, first, last, last + 1)] == [True, False, False, True]
    assert log.data.split(b"\n")[200_001] == b"error: the last"


@given(
    st.lists(st.sampled_from([*LINES, b"\r", b"\x1b[", b"\xff", b"\n", b"$ x", b'The command "', b"[Pipeline] { ("]))
)
def test_any_log_keeps_its_line_numbers_and_its_excerpt_within_budget(pieces):
    raw = b"start\n" + b"\n".join(pieces) + b"end"
    log = text.clean(raw)
    assert log.count == raw.count(b"\n") + 1
    numbers = [n for first, last in reader.read(log, budget=300).excerpt for n in range(first, last + 1)]
    assert len(set(numbers)) == len(numbers)
    assert sum(len(log.text(n)) + 1 for n in numbers) <= 300


def test_only_a_path_that_starts_in_the_checks_directory_becomes_relative():
    assert text.clean(b"/app/src/app/a.py http://h/app/y", "/app").data == b"src/app/a.py http://h/app/y"


def test_line_ends_that_would_hide_all_but_the_last_line_are_named():
    assert "carriage returns alone" in text.clean(ACTIONS.replace("\n", "\r").encode()).unreadable
