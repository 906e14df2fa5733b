"""Why a test was set aside."""

from cimend.events.findings import SetAside

SHOWN = 10


def why(flake: SetAside) -> str:
    times = "once" if flake.times == 1 else f"{flake.times:,} times"
    return f"it has failed and then passed on the same commit {times}, last on {flake.last:%-d %b %Y}"
