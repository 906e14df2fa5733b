"""How a model's answer is checked against the log."""

import json

import pytest
from msgspec.structs import replace

from cimend.events.enums import Category
from cimend_analyzer.model_diagnosis import checked
from cimend_analyzer.models import BadAnswer
from tests.support.builders import diagnosis

LOG = b"collected 3 items\nE   AssertionError: assert 9 == 10\n1 failed\n"
LINE = "E   AssertionError: assert 9 == 10"
STRATEGY = {"approach": "Round up.", "complexity": "low", "files_affected": ["shop.py"]}


def answer(by_rules=Category.UNKNOWN, **changes):
    said = {"category": "test", "root_cause": "It rounds down.", "confidence": 90, "evidence": [LINE]}
    return checked(json.dumps(said | {"fix_strategy": STRATEGY} | changes), "a-model", LOG, diagnosis(by_rules))


@pytest.mark.parametrize("quote", [LINE, "assert 9 == 10", f"2: {LINE}", f"L2| {LINE}\nand so on"])
def test_evidence_is_the_logs_own_line_however_it_was_quoted(quote):
    found = answer(evidence=[quote, LINE])
    assert (found.evidence, found.confidence, found.source) == ((LINE,), 90, "a-model")


@pytest.mark.parametrize("quote", ["TypeError: something that the log never said", "failed"])
def test_a_quote_that_is_made_up_or_too_short_is_dropped_with_the_confidence_that_rested_on_it(quote):
    found = answer(evidence=[quote])
    assert (found.evidence, found.confidence) == ((), 50)


def test_a_quote_that_recurs_means_the_line_where_the_job_failed():
    failed = "FAILED test_rounding"
    log = f"running test_rounding\n{'ok' * 50}\n{failed}\n{'ok' * 50}\nslowest: test_rounding\n".encode()
    said = {"category": "test", "root_cause": "", "confidence": 90, "evidence": ["test_rounding"]}
    by_rules = replace(diagnosis(), evidence=(failed,))
    assert checked(json.dumps(said | {"fix_strategy": STRATEGY}), "a-model", log, by_rules).evidence == (failed,)


def test_a_security_finding_by_the_rules_outranks_it():
    assert answer(by_rules=Category.SECURITY) == diagnosis(Category.SECURITY)


def test_a_secret_that_it_repeats_is_masked():
    assert "hunter2" not in answer(root_cause="It logs in with DB_PASSWORD=hunter2-hunter2").root_cause


@pytest.mark.parametrize("changes", [{"confidence": 101}, {"category": "typo"}, {"evidence": "a line"}])
def test_an_answer_that_is_no_diagnosis_is_refused(changes):
    with pytest.raises(BadAnswer):
        answer(**changes)
