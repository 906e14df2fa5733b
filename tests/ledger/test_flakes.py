import re
from importlib.resources import files

import asyncpg

from cimend.bus.event_store import encode
from cimend_ledger import database, flakes, projector
from cimend_ledger.filters import Scope
from cimend_ledger.flake_rows import id_of
from cimend_ledger.rebuild import rebuild
from tests.support.builders import at, on_pull, run
from tests.support.bus import letters
from tests.support.flaky import decided, failing, passing, retried
from tests.support.ledger import rows

MANY = [f"test_{n}" for n in range(11)]
NEWS = [
    # Two tests fail together, one of them again after 10 minutes, and the job passes 4 minutes after that.
    (0, failing(on_pull(1, url="https://ci.example/1"), "slow", "other")),
    (10, failing(on_pull(1, attempt=2), "slow")),
    (14, passing(on_pull(1, attempt=3))),
    # The re-run lists the job that had passed already.
    (20, passing(on_pull(2), "quick", seconds=3)),
    (21, passing(on_pull(2, attempt=2), "quick", seconds=3)),
    (30, failing(on_pull(3), "slow", "real", tests=retried("quick"))),
    (31, passing(on_pull(3, 2))),  # another run, which proves nothing
    # The pass is heard of first, so the wait is unknown.
    (40, passing(on_pull(4, attempt=2))),
    (41, failing(on_pull(4), "late\0")),
    (50, failing(on_pull(5), "slow", *MANY)),
    (51, passing(on_pull(5, attempt=2))),
    (60, failing(run(1, branch="main"), "broken")),
    (61, failing(on_pull(6), "broken")),
    (62, passing(on_pull(6, attempt=2))),
    (70, failing(on_pull(7), "weekend")),
    (3000, passing(on_pull(7, attempt=2))),
]
RANKED = [
    ("weekend", 1, 7200, 0),
    ("slow", 2, 540, 0),
    ("other", 1, 300, 0),
    ("quick", 2, 3, 1),
    ("late\ufffd", 1, 0, 1),
]


async def ranked(pool, **scope):
    found = await flakes.ranked(pool, Scope(**scope), 10)
    return [(each.name, each.flakes, each.seconds, each.untimed) for each in found]


async def test_flakes_are_ranked_by_their_cost_and_each_test_has_its_history(bus, pool):
    for entry in decided((at(minute), event) for minute, event in NEWS):
        await bus.events.publish(entry)
        await projector.catch_up(bus, pool)
    assert await ranked(pool) == await ranked(pool, repository="SHOP") == RANKED
    assert (await ranked(pool, since=at(45)), await ranked(pool, repository="another")) == (RANKED[:1], [])

    newer = await flakes.history(pool, id_of("shop", "slow"), None, 3)
    older = await flakes.history(pool, newer.id, newer.next, 3)
    assert (newer.flakes, newer.failures, newer.last_flake, older.next) == (2, 2, at(10), None)
    assert [(each.pull, each.outcome, each.is_flake, each.set_aside) for each in newer.history + older.history] == [
        (5, "passed_in_rerun", False, True),
        (3, "failed", False, True),
        (1, "passed_in_rerun", True, False),
        (1, "passed_in_rerun", True, False),
    ]
    assert (older.history[0].url, older.history[0].failure_id) == ("https://ci.example/1", NEWS[0][1].failure_id)
    assert await flakes.history(pool, "no\0such", None, 3) is None

    one_by_one = await rows(pool)
    assert [step async for step in rebuild(bus, pool)][-1].done
    assert (await rows(pool), await letters(bus)) == (one_by_one, [])


async def test_what_an_earlier_release_stored_gets_its_history_by_the_migration(bus, database_url):
    for entry in decided((at(minute), event) for minute, event in NEWS[:3]):
        stored = re.sub(rb',"(tests|flaky_tests|set_aside)":\[\]', b"", encode(entry))
        await bus.jetstream.publish(entry.subject, stored)
    old = await asyncpg.connect(database_url)
    await old.execute("CREATE TABLE migrations (number integer PRIMARY KEY)")
    for number, script in enumerate(sorted((files("cimend_ledger") / "migrations").iterdir())[:5], 1):
        await old.execute(f"{script.read_text()}; INSERT INTO migrations VALUES ({number})")
    await old.execute("UPDATE checkpoint SET sequence = $1", await bus.events.end())
    await old.close()

    async with database.connect(database_url) as pool:
        await projector.catch_up(bus, pool)
        assert await ranked(pool) == RANKED[1:3]
