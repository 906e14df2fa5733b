from cimend.logs.clip import Clip


def clipped(data, limit):
    clip = Clip(limit)
    for start in range(0, len(data), 7):
        clip.add(data[start : start + 7])
    return clip.contents()


def test_output_within_the_limit_is_kept_whole():
    assert clipped(b"line\n" * 20, 100) == b"line\n" * 20


def test_longer_output_keeps_whole_lines_of_both_ends_and_counts_the_rest():
    lines = clipped(b"".join(b"line %03d\n" % n for n in range(100)), 100).decode().splitlines()
    assert lines[:3] == ["line 000", "line 001", "[cimend left out 90 lines here: the log is too large]"]
    assert lines[3:] == [f"line {n:03}" for n in range(92, 100)]
