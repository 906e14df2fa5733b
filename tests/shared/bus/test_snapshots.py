import io

from cimend.bus import snapshots
from tests.support.builders import failure, on_pull, passes, pull_closed
from tests.support.history import History


def test_each_services_state_comes_back_whole_from_its_slices_unless_its_code_has_changed(monkeypatch):
    monkeypatch.setattr(snapshots, "SLICE", 2)
    history = History(*(failure(on_pull(n), error=str(n)) for n in range(1, 8)), passes(on_pull(1, 2, commit="later")))
    history.when(pull_closed(3, branch="feature/1-work", number=1))
    for state in history.states.values():
        taken, file = snapshots.Snapshot(9, 8, state), io.BytesIO()
        size = snapshots.write(taken, b"today's", file)
        assert snapshots.read(file.getvalue(), b"today's", type(state)) == (taken, size)
        assert snapshots.read(file.getvalue(), b"tomorrow's", type(state)) is None
