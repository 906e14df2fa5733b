from cimend_detector import latest
from tests.support.builders import failure, passes, pull_closed, run
from tests.support.history import History


def test_old_news_of_runs_is_forgotten_but_a_closed_issue_still_makes_a_retry(monkeypatch):
    monkeypatch.setattr(latest, "KEPT", 5)
    history = History(failure(run(1)), passes(run(2)), pull_closed(3))
    for number in range(50):
        history.when(passes(run(4, branch=f"other-{number}")))
    kept = history.states["detector"].passes
    assert 5 <= len(kept.newer) + len(kept.older) <= 10
    assert history.when(failure(run(1, branch="other-49"))).filing.outdated
    assert history.when(failure(run(5, pull=13))).filing.retry_of_issue == 1
