"""Which lines of a log a page shows."""

from cimend.events.findings import Line, Reading
from cimend_ledger.pages import listing


def log_with(total, **lines):
    return "\n".join(lines.get(f"L{n}", f"step {n}") for n in range(1, total + 1)).encode()


def failing_at(*numbers, **more):
    evidence = tuple(Line(n, f"step {n}") for n in numbers)
    return Reading("f", evidence[0] if evidence else None, evidence=evidence, **more)


def numbers(shown):
    return [number for number, *_ in shown.lines]


def marked(shown):
    return [number for number, _, is_evidence in shown.lines if is_evidence]


def test_the_quote_has_the_evidence_and_what_follows_it():
    shown = listing.excerpts(log_with(50_000), failing_at(40_000, excerpt=((39_990, 40_020),)), ())
    assert numbers(shown.quoted) == list(range(39_998, 40_010))
    assert marked(shown.quoted) == marked(shown.around) == [40_000]
    assert all(text == f"step {number}" for number, text, _ in shown.around.lines)


def test_the_headline_is_quoted_however_many_errors_come_before_it():
    shown = listing.excerpts(log_with(900), failing_at(800, *range(100, 650, 50)), ())
    assert numbers(shown.quoted)[:5] == [100, 150, 200, 800, 801]


def test_a_formatters_diff_is_quoted_and_not_its_header():
    diff = tuple(Line(n, f"step {n}") for n in range(320, 340))
    assert numbers(listing.excerpts(log_with(900), failing_at(300, diff=diff), ()).quoted) == list(range(320, 332))


def test_a_short_log_is_shown_once_and_one_without_evidence_by_its_end():
    assert listing.excerpts(log_with(18), failing_at(2), ()).around is None
    assert numbers(listing.excerpts(log_with(900), failing_at(), ()).quoted) == list(range(889, 901))
    assert listing.excerpts(b"", failing_at(), ()).quoted.lines == listing.page(b"", None, None).lines == []


def test_a_models_quote_is_marked_where_the_job_failed():
    quote = "connecting to db"
    log = log_with(900, L1=quote, L20=quote, L697=quote, L699=f"{quote} again", L880=quote, L900="the end")
    assert listing.excerpts(log, failing_at(700), (quote, "the end", "not in the log")).evidence == [697, 900, 700]
    assert listing.excerpts(log, failing_at(), (quote,)).evidence == [880]
    assert listing.excerpts(log, failing_at(2), (quote,)).evidence == [1, 2]


def test_the_log_view_opens_at_the_evidence_or_at_the_line_that_is_asked_for():
    log, reading = log_with(5000), failing_at(2500)
    for asked, focus, first in ((None, 2500, 2001), (1, 1, 1), (4001, 4001, 4001), (2**40, 5000, 4001)):
        shown = listing.page(log, asked, reading)
        assert (shown.focus, shown.lines[0][:2]) == (focus, (first, f"step {first}"))
    assert listing.page(log, None, None).focus == 5000


def test_paging_steps_over_the_lines_that_were_cut():
    log, reading = log_with(9000), failing_at(8500, left_out=(1500, 7999))
    assert numbers(listing.page(log, 1, reading))[-1] == 1499
    assert numbers(listing.page(log, 1500, reading)) == [8000]
    assert listing.page(log, 7999, reading).focus == 1499
