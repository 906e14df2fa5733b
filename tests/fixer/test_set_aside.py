"""A flaky test that was set aside excuses no other error."""

from cimend.events.ci import Check
from cimend.logs import reader, text
from cimend_fixer.repair.runs import Execution, Run, fails_the_same_way

FLAKE = b"--- FAIL: TestClock (0.00s)\n    a_test.go:9: too late\nFAIL\nFAIL\tshop/a\t0.003s\n"
BREAK = b"# shop/b\nb/b.go:3:2: undefined: foo\nFAIL\tshop/b [build failed]\n"


def ran(output):
    log = text.clean(output)
    return Run(Check("go test ./..."), Execution(1, output, "/project", ()), log, reader.read(log), 0)


def test_a_run_with_another_error_does_not_fail_only_by_the_flake():
    assert [ran(output).fails_only_by({"TestClock"}) for output in (FLAKE, FLAKE + BREAK)] == [True, False]


def test_the_other_error_reproduces_the_failure_and_the_flake_does_not():
    reported = ran(FLAKE + BREAK).reading
    assert [fails_the_same_way(reported, ran(output), (), {"TestClock"}) for output in (BREAK, FLAKE)] == [True, False]
