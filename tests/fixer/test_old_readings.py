"""A failure that an earlier release read, and whose log has expired, is reproduced by its headline."""

import pytest

from cimend.events.ci import Check
from cimend.events.findings import Line, Reading
from cimend.logs import reader, text
from cimend_fixer.repair.runs import Execution, Run, fails_the_same_way


@pytest.mark.parametrize(
    ("output", "is_same"), [(b"guide.md lacks 3 anchors\nStopping", True), (b"sh: sitecheck: not found", False)]
)
def test_the_run_must_print_the_stored_headline(output, is_same):
    old, log = Reading("0:old", Line(7, "guide.md lacks 2 anchors")), text.clean(output)
    run = Run(Check("sitecheck"), Execution(1, output, "/project", ()), log, reader.read(log), 0)
    assert fails_the_same_way(old, run, ()) is is_same
