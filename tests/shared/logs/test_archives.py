"""Logs in .gz and .zip files."""

import gzip
import io

import pytest

from cimend.core.errors import Problem
from cimend.logs import archives
from tests.support.evidence import zipped

SET_UP = "\ufeff2026-01-05T10:00:00.1234567Z Current runner version\n"
FAILED = "2026-01-05T10:00:01.1234567Z thé\n2026-01-05T10:00:01.1234567Z ##[error]Process completed with exit code 1.\n"
CANCELLED = "2026-01-05T10:00:01.1234567Z ##[error]The operation was canceled.\n"
RUN = {
    "0_lint.txt": SET_UP,
    "-2147483648_test (3.12).txt": FAILED,
    "1_test (3.12).txt": SET_UP + FAILED,
    "2_test (3.13).txt": SET_UP + CANCELLED,
    "test (3.12)/1_Set up job.txt": SET_UP,
    "test (3.12)/2_Run pytest.txt": FAILED,
    "test (3.12)/system.txt": "Waiting for a runner\n",
    "docs/10_Build.txt": FAILED,
    "docs/2_Set up job.txt": SET_UP,
}


def logs_in(contents):
    return [(name, log.text(2)) for name, log in archives.failed_logs_in_zip(io.BytesIO(zipped(contents)))]


@pytest.mark.parametrize("folder", ["", "logs_12/"])
def test_githubs_archive_gives_each_failed_job_once(folder):
    contents = {folder + name: data for name, data in RUN.items()} | {"__MACOSX/0_x.txt": FAILED}
    assert logs_in(contents) == [("test (3.12)", "thé"), ("docs", "thé")]


def test_a_cancelled_job_counts_only_if_no_other_has_failed():
    assert [name for name, _ in logs_in({"0_lint.txt": SET_UP, "1_slow.txt": CANCELLED})] == ["slow"]
    with pytest.raises(Problem, match="no job in it has failed"):
        logs_in({"0_lint.txt": SET_UP})


def test_any_other_archive_gives_all_its_logs():
    assert logs_in({"build.log": "a\nthé".encode("utf-16"), "a.png": b""}) == [("build.log", "thé")]


def test_an_archive_that_unpacks_past_a_limit_is_refused_before_it_is_read():
    lines = b"\n" * (archives.MAX_LINES // 2 + 1)
    with pytest.raises(Problem, match="more than 2,000,000 lines"):
        archives.log_in_gzip(io.BytesIO(gzip.compress(lines, 1) * 3 + b"never reached"))
    with pytest.raises(Problem, match="more than 2,000,000 lines"):
        logs_in({"0_a.txt": lines, "1_b.txt": lines})
    with pytest.raises(Problem, match="more than 1 MB"):
        archives.Allowance(1 << 20).spend(io.BytesIO(bytes(2 << 20)))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: data[:45] + bytes(9) + data[54:], lambda _: b""]
)
def test_a_damaged_archive_is_refused(damage):
    with pytest.raises(Problem, match="cut off, damaged or not a zip"):
        archives.failed_logs_in_zip(io.BytesIO(damage(zipped(RUN))))
