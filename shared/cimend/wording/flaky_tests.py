"""What is said of the tests that were set aside."""

from collections.abc import Sequence

from cimend.events.findings import Reading, SetAside

SHOWN = 10


def summary(reading: Reading, set_aside: Sequence[SetAside]) -> str:
    """The reading's own summary, unless that is about a flake."""
    flakes = {flake.test for flake in set_aside}
    real = [test for test in reading.failed_tests if test not in flakes]
    if not any(reading.summary.startswith(f"{test} fails") for test in flakes):
        return reading.summary
    if not real:
        return "The log has another error besides its flaky tests" if reading.has_other_errors else reading.summary
    return f"{real[0]} fails" + (f" (and {len(real) - 1} more)" if real[1:] else "")


def why(flake: SetAside) -> str:
    times = "once" if flake.times == 1 else f"{flake.times:,} times"
    return f"it has failed and then passed on the same commit {times}, last on {flake.last:%-d %b %Y}"
