"""How each test runner fills in a test case, and what its log calls the same test.

A runner is known by the case itself, since CircleCI and Jenkins pass on nothing else of the file.
"""

import re
from enum import Enum, auto

from cimend.core.values import Value
from cimend.events.location import Location

TRACE_CHARACTERS = 20_000  # of its start, and of its end

_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")
_JEST_SUITE = "Test suite failed to run"
_PYTHON_PLACE = re.compile(r"(?m)^(\S{1,300}\.py):(\d{1,9}):")
_PYTHON_MODULE = re.compile(r"test_\w*|\w+_tests?|tests?")
_GO_PLACE = re.compile(r"(?m)^[ \t]+(\w+\.go):(\d{1,9}):[ \t]*")
_RUST_PLACE = re.compile(r"panicked at (\S{1,300}\.rs):(\d{1,9})")
_SCRIPT_PLACE = re.compile(r"(?m)^ +(?:❯|at) (?:.{0,300}?[ (])??(?:file://)?([^\s(]{1,500}\.[cm]?[jt]sx?):(\d{1,9})")
_JVM_PLACE = re.compile(r"(?m)^\tat (\S{1,500})\((\w+\.(?:java|kt|scala|groovy)):(\d{1,9})\)")


class Dialect(Enum):
    PYTEST = auto()
    JEST = auto()
    VITEST = auto()
    GO = auto()
    NEXTEST = auto()
    GRADLE = auto()
    SUREFIRE = auto()
    OTHER = auto()


class Fault(Value):
    """One try that failed."""

    message: str = ""
    trace: str = ""
    seconds: float = 0  # where it is not part of the case's time


class Case(Value):
    classname: str
    name: str
    seconds: float = 0
    file: str = ""
    fault: Fault | None = None  # None if it passed
    other_faults: tuple[Fault, ...] = ()  # of its other tries
    is_skipped: bool = False
    dialect: Dialect | None = None  # if the report names its runner


def seconds(value: object) -> float:
    try:
        return float(str(value).replace(",", ""))  # old Surefire groups the thousands
    except ValueError:
        return 0


def fault(message: str, trace: str, seconds: float = 0) -> Fault:
    if len(trace) > 2 * TRACE_CHARACTERS:
        trace = trace[:TRACE_CHARACTERS] + "\n" + trace[-TRACE_CHARACTERS:].partition("\n")[2]
    return Fault(message, trace, seconds)


def of(case: Case) -> Dialect:
    trace = case.fault.trace if case.fault else ""
    if case.dialect:
        return case.dialect
    if case.classname in (case.name, _JEST_SUITE) and not _SCRIPT.fullmatch(case.classname):
        return Dialect.JEST
    if _SCRIPT.fullmatch(case.classname) and (" ❯ " in trace or " > " in case.name):
        return Dialect.VITEST
    if _JVM_PLACE.search(trace):
        return Dialect.GRADLE if "org.gradle." in trace else Dialect.SUREFIRE
    if re.search(r"(?m)^(?:=== RUN|[ \t]*--- FAIL:) ", trace):
        return Dialect.GO
    if _RUST_PLACE.search(trace):
        return Dialect.NEXTEST
    return Dialect.PYTEST if _PYTHON_PLACE.search(trace) else Dialect.OTHER


def name(case: Case, dialect: Dialect) -> str:
    match dialect:
        case Dialect.PYTEST if not case.classname:  # a module that could not be imported
            return case.name.replace(".", "/") + ".py"
        case Dialect.PYTEST:
            return "::".join([*_module_and_classes(case), case.name])
        case Dialect.VITEST:
            return f"{case.name} [ {case.name} ]" if case.name == case.classname else f"{case.classname} > {case.name}"
        case Dialect.JEST | Dialect.GO:
            return case.name
        case Dialect.NEXTEST:
            return f"{case.classname} {case.name}"
        case Dialect.GRADLE:
            return f"{case.classname.rpartition('.')[2]}.{case.name}"
    return ".".join(filter(None, (case.classname, case.name)))


def _module_and_classes(case: Case) -> list[str]:
    """pytest joins folders, module and classes with dots. A file that the case names shows where the module ends."""
    for file in (case.file, *(path for path, _ in _PYTHON_PLACE.findall(case.fault.trace if case.fault else ""))):
        path = file.replace("\\", "/")
        dotted = path.removesuffix(".py").replace("/", ".")
        if file and f"{case.classname}.".startswith(f"{dotted}."):
            return [path, *case.classname[len(dotted) :].split(".")[1:]]
    parts = case.classname.split(".")
    classes: list[str] = []
    while len(parts) > 1 and parts[-1][:1].isupper() and not _PYTHON_MODULE.fullmatch(parts[-1].lower()):
        classes.insert(0, parts.pop())
    return ["/".join(parts) + ".py", *classes]


def message(fault: Fault, dialect: Dialect) -> str:
    """Returns a text whose first line says what went wrong."""
    if dialect is Dialect.GO and (place := _GO_PLACE.search(fault.trace)):
        return fault.trace[place.end() :]
    if dialect is Dialect.GO:
        return re.sub(r"(?m)^(?:=== |[ \t]*--- ).*", "", fault.trace)
    if dialect is Dialect.PYTEST and fault.message in ("", "collection failure"):
        return "\n".join(re.findall(r"(?m)^E {3,7}(\S.*)", fault.trace)) or fault.message
    return fault.trace or fault.message if dialect is Dialect.NEXTEST else fault.message or fault.trace


def location(case: Case, dialect: Dialect) -> Location | None:
    trace, file = case.fault.trace if case.fault else "", case.file
    match dialect:
        case Dialect.PYTEST:
            file = name(case, dialect).partition("::")[0]
            places = [(file, line) for path, line in _PYTHON_PLACE.findall(trace) if path.replace("\\", "/") == file]
        case Dialect.GO:
            places = _GO_PLACE.findall(trace)
        case Dialect.NEXTEST:
            places = _RUST_PLACE.findall(trace)
        case Dialect.GRADLE | Dialect.SUREFIRE:
            places = [(path, line) for where, path, line in _JVM_PLACE.findall(trace) if case.classname in where]
        case _:
            file = case.classname if dialect is Dialect.VITEST else file
            own = [place for place in _SCRIPT_PLACE.findall(trace) if "node_modules" not in place[0]]
            places = [place for place in own if re.search(r"\.(?:test|spec)\.", place[0])] or own
    return Location(places[0][0], int(places[0][1])) if places else Location(file) if file else None
