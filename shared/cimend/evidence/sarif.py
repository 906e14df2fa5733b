"""SARIF 2.1, in which linters and scanners write their results."""

import re
from contextvars import ContextVar
from urllib.parse import unquote

import msgspec

from cimend.core.errors import Problem
from cimend.core.values import Value
from cimend.events.location import Location
from cimend.evidence.found import Budget, Evidence, Finding, NotAReport, combined

LEVELS = ("error", "warning", "note")

_SECURITY_TAG = re.compile(rb'[\[,]\s*"security"\s*[,\]]')
_budget: ContextVar[Budget | None] = ContextVar("budget", default=None)  # of the report that is being decoded


class _Object(Value, rename="camel"):
    pass


class _Entry(_Object):
    """An entry of a list. The decoder counts each as it goes, and so never holds more than the budget allows."""

    def __post_init__(self) -> None:
        if budget := _budget.get():
            budget.spend()


class _Text(_Object):
    text: str | None = None


class _Configuration(_Object):
    level: str = "warning"


class _Properties(_Object):
    # A tool may put anything here, so it stays undecoded.
    tags: msgspec.Raw = msgspec.Raw()
    severity: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="security-severity")

    @property
    def is_security(self) -> bool:
        return bool(self.severity or _SECURITY_TAG.search(self.tags))


class _Rule(_Entry):
    id: str = ""
    default_configuration: _Configuration = _Configuration()
    properties: _Properties | None = None


class _Component(_Entry):
    name: str = ""
    rules: tuple[_Rule, ...] | None = None


class _Tool(_Object):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()


class _File(_Object):
    uri: str = ""


class _Region(_Object):
    start_line: int | None = None


class _Place(_Object):
    artifact_location: _File = _File()
    region: _Region = _Region()


class _Location(_Object):
    physical_location: _Place = _Place()


class _Locations(_Object, array_like=True):
    first: _Location = _Location()  # the decoder skips the rest


class _Suppression(_Entry):
    status: str = "accepted"


class _Result(_Entry):
    rule_id: str | None = None
    kind: str = "fail"
    level: str | None = None
    baseline_state: str = "new"
    message: _Text = _Text()
    locations: _Locations | None = None
    suppressions: tuple[_Suppression, ...] | None = None

    @property
    def counts(self) -> bool:
        is_suppressed = any(each.status == "accepted" for each in self.suppressions or ())
        return self.kind == "fail" and self.baseline_state in ("new", "updated") and not is_suppressed


class _Run(_Entry):
    tool: _Tool = _Tool()
    results: tuple[_Result, ...] | None = None


class _Log(_Object):
    runs: tuple[_Run, ...] | None = None


def parse(json: str, budget: Budget) -> Evidence:
    counting = _budget.set(budget)
    try:
        runs = msgspec.json.decode(json, type=_Log).runs
    except msgspec.ValidationError as error:
        raise Problem(f"the report is not SARIF 2.1: {error}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        is_cut = "truncated" in str(error)
        raise Problem("the report is cut off" if is_cut else f"the report is not valid JSON: {error}") from None
    finally:
        _budget.reset(counting)
    if runs is None:
        raise NotAReport
    return combined(Evidence(findings=_findings(run)) for run in runs)


def _findings(run: _Run) -> tuple[Finding, ...]:
    """Returns the results of the gravest level that the run has, since those are what made it fail."""
    rules = {rule.id: rule for part in (run.tool.driver, *run.tool.extensions) for rule in part.rules or ()}
    security = {id for id, rule in rules.items() if rule.properties and rule.properties.is_security}
    tool = run.tool.driver.name.lower().partition(" ")[0]
    by_level: dict[str, list[Finding]] = {}
    for result in run.results or ():
        id = result.rule_id or ""
        if result.counts:
            level = result.level or rules.get(id, _Rule()).default_configuration.level
            finding = Finding(tool, id, result.message.text or "", _location(result), id in security)
            by_level.setdefault(level, []).append(finding)
    return next((tuple(by_level[level]) for level in LEVELS if level in by_level), ())


def _location(result: _Result) -> Location | None:
    place = result.locations.first.physical_location if result.locations else _Place()
    path = re.sub(r"^file:(?://)?(?:/(?=[A-Za-z]:))?", "", unquote(place.artifact_location.uri))
    return Location(path, place.region.start_line) if path else None
