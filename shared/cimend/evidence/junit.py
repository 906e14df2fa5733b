"""JUnit XML. It is read as a stream, so that what tests printed is never held."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from xml.parsers import expat

from defusedxml import DefusedXmlException, DTDForbidden
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from cimend.core.errors import Problem
from cimend.events.test_results import TestResult
from cimend.evidence import cases, dialects
from cimend.evidence.dialects import Case, Dialect, Fault
from cimend.evidence.found import Budget, Evidence, NotAReport, combined

CLOCK_SKEW, ANY_TIME_ZONE = timedelta(minutes=2), timedelta(hours=13)

_FAULTS = ("failure", "error")
_OTHER_FAULTS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_OTHER_DOCUMENTS = ("coverage", "report")  # Cobertura's and JaCoCo's, which name a DTD and often lie beside reports
_RUNNERS = {
    "pytest": Dialect.PYTEST,
    "pytest tests": Dialect.PYTEST,
    "vitest tests": Dialect.VITEST,
    "nextest-run": Dialect.NEXTEST,
}
_CUT_OFF = {
    expat.errors.codes[error]
    for error in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


def parse(xml: str, budget: Budget, since: datetime | None = None) -> Evidence:
    """Leaves out the suites that say that they ran before `since`."""
    reader = _Reader(budget, since)
    parser = DefusedXMLParser(target=reader, forbid_dtd=True)
    try:
        parser.feed(xml)
        parser.close()
    except DefusedXmlException as refusal:
        if isinstance(refusal, DTDForbidden) and refusal.name in _OTHER_DOCUMENTS:
            raise NotAReport from None
        raise Problem("the report declares entities or a DTD, which cimend does not read") from None
    except ParseError as error:
        if error.code in _CUT_OFF:
            raise Problem("the report is cut off") from None
        raise Problem(f"the report is not valid XML: {error}") from None
    return combined([Evidence(tuple(reader.tests))])


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    dialect: Dialect | None
    text: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)  # of a case
    cases: list[Case] = field(default_factory=list)  # of a suite

    def fault(self) -> Fault:
        seconds = dialects.seconds(self.attributes.get("time"))
        return dialects.fault(self.attributes.get("message", ""), "".join(self.text), seconds)


class _Reader:
    def __init__(self, budget: Budget, since: datetime | None) -> None:
        self.tests: list[TestResult] = []
        self._budget, self._since = budget, since
        self._open: list[_Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        if not self._open and tag not in ("testsuites", "testsuite"):
            raise NotAReport
        self._budget.spend()
        named = _RUNNERS.get(attributes.get("name", "")) if tag.startswith("testsuite") else None
        self._open.append(_Element(tag, attributes, (self._open[-1].dialect if self._open else None) or named))

    def data(self, text: str) -> None:
        if self._open and (element := self._open[-1]).tag in (*_FAULTS, *_OTHER_FAULTS, "stackTrace"):
            element.text.append(text)

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if element.cases and not self._is_stale(element):
            # pytest lists a try that it has rerun as one more case that passed, and leaves it out of its count.
            counted = dialects.seconds(element.attributes.get("tests"))
            reruns = element.dialect is Dialect.PYTEST and 0 < counted < len(element.cases)
            self.tests += cases.results(element.cases, repeats_are_reruns=reruns)
        if not self._open:
            return
        parent = self._open[-1]
        if element.tag == "testcase":
            parent.cases.append(_case(element))
        elif element.tag == "stackTrace":
            parent.text = element.text
        elif parent.tag == "testcase":
            parent.children.append(element)

    def close(self) -> None:
        pass

    def _is_stale(self, suite: _Element) -> bool:
        with suppress(ValueError, OverflowError):
            ran = datetime.fromisoformat(suite.attributes.get("timestamp", ""))
            latest = ran + CLOCK_SKEW if ran.tzinfo else ran.replace(tzinfo=UTC) + ANY_TIME_ZONE
            return self._since is not None and ran.year > 1970 and latest < self._since  # 1970 stands for no time
        return False


def _case(element: _Element) -> Case:
    said, children = element.attributes, element.children
    fault = next((child.fault() for child in children if child.tag in _FAULTS), None)
    return Case(
        said.get("classname", "").strip(),
        said.get("name", "").strip(),
        dialects.seconds(said.get("time")),
        said.get("file", ""),
        fault,
        tuple(child.fault() for child in children if child.tag in _OTHER_FAULTS),
        not fault and any(child.tag == "skipped" for child in children),
        element.dialect,
    )
