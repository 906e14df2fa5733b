"""From the test cases that a report lists to one result for each test that failed or was flaky."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from cimend.events.test_results import MAX_TESTS, TestOutcome, TestResult
from cimend.evidence import dialects
from cimend.evidence.dialects import Case, Dialect, Fault

UNSAID = Fault()


def results(cases: Iterable[Case], *, repeats_are_reruns: bool = False) -> tuple[TestResult, ...]:
    """The cases are of one suite. If `repeats_are_reruns`, a test is listed again only when a try of it has failed."""
    by_test: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        if not case.is_skipped:
            by_test[case.classname, case.name].append(case)
    troubled = [
        tries
        for _, tries in sorted(by_test.items())
        if any(each.fault or each.other_faults for each in tries) or (repeats_are_reruns and len(tries) > 1)
    ]
    troubled.sort(key=lambda tries: not tries[-1].fault)
    return tuple(map(_result, troubled[:MAX_TESTS]))


def _result(tries: Sequence[Case]) -> TestResult:
    faults = [each.fault for each in tries if each.fault]
    fault = next(iter([*faults, *(other for each in tries for other in each.other_faults)]), UNSAID)
    case = replace(tries[0], fault=fault)
    dialect = dialects.of(case)
    passed_at_last = not tries[-1].fault and (not faults or _has_unique_name(case, dialect))
    return TestResult(
        dialects.name(case, dialect),
        TestOutcome.FLAKY if passed_at_last else TestOutcome.FAILED,
        sum(each.seconds + sum(other.seconds for other in each.other_faults) for each in tries),
        dialects.message(fault, dialect),
        dialects.location(case, dialect),
    )


def _has_unique_name(case: Case, dialect: Dialect) -> bool:
    """Elsewhere two tests may share a name, and the one that passes must not hide the one that fails."""
    is_method = dialect in (Dialect.GRADLE, Dialect.SUREFIRE) and case.name.removesuffix("()").isidentifier()
    return is_method or dialect in (Dialect.GO, Dialect.PYTEST)
