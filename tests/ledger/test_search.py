"""Finding failures by what they say, and paging through them."""

from importlib.resources import files

import asyncpg
import pytest
from msgspec.structs import replace

from cimend.core.errors import Problem
from cimend.events import catalogue as ev
from cimend.events.ci import Repository
from cimend.events.enums import Outcome
from cimend.events.findings import Line
from cimend_ledger import database, projector, queries, search
from cimend_ledger.filters import Scope
from tests.support.builders import failure, reading, run
from tests.support.bus import letters, publish

COMMIT, FIX_COMMIT = "0123abcd" * 5, "fedc9876" * 5


async def found(pool, words=None, **more):
    records, _ = await queries.failures(pool, queries.Search(words=words, **more), before=None, limit=100)
    return [record.history.failure.run.branch for record in records]


def saying(text):
    return reading(evidence=(Line(1, text),), summary="")


async def test_a_search_finds_tests_evidence_repositories_commits_phrases_and_pull_requests(bus, pool):
    tests = tuple(f"tests/test_cart.py::test_case_{n}_of_the_cart[größe]" for n in range(500))
    # As many different words as a reading can hold, each of which has a start at every other letter.
    hostile = tuple(
        "".join(f"a{chr(65 + (n * 7 + i * i + n * i // 9) % 26)}" for i in range(200)) + "𐐨" for n in range(500)
    )
    fixed = failure(
        run(1, branch="fixed", pull=12, commit=COMMIT), read=saying("HTTPError:  pool is   closed (TS2322)")
    )
    await publish(
        bus,
        fixed,
        failure(run(2, branch="tests", pull=120), read=reading(failed_tests=tests)),
        failure(run(3, branch="mention", pull=1), read=saying("closed is the pool, see #12; it's 100% 接続できません")),
        failure(run(4, branch="hostile", pull=None), read=reading(failed_tests=hostile)),
    )
    await publish(bus, replace(failure(run(5, branch="other")), repository=Repository("Tea/Site")), repository="site")
    await projector.catch_up(bus, pool)
    await publish(bus, ev.FixFinished(fixed.failure_id, 1, Outcome.PUSHED, commit=FIX_COMMIT))
    await projector.catch_up(bus, pool)

    expected = {
        **dict.fromkeys((tests[-1], "test_case_499", "GRÖSSE", "#120"), ("tests",)),
        **dict.fromkeys((COMMIT, COMMIT[:7], FIX_COMMIT[:9], "error", "httperr", "2322", "#12 pool"), ("fixed",)),
        **dict.fromkeys(('"pool is closed"', "“Pool is clo”", '"pool is closed'), ("fixed",)),
        **dict.fromkeys(('"#12"', "it's", "できません", "%", "#1"), ("mention",)),
        **dict.fromkeys(("tea/site", "site"), ("other",)),
        "pool is closed": ("mention", "fixed"),
        "#12": ("other", "fixed"),
        hostile[0]: ("hostile",),
        **dict.fromkeys(("test_case_500", "#12 #120", '"closed pool"', "' & !(\\ | :*", "#" + "9" * 900), ()),
    }
    assert {words: tuple(await found(pool, words)) for words in expected} == expected
    assert len(await found(pool, ' "" ')) == 5
    assert await letters(bus) == []


def test_a_search_and_a_failures_keys_are_bounded():
    with pytest.raises(Problem, match="up to 32 words"):
        search.Query.parse(" ".join(map(str, range(33))))
    assert search.Query.parse('"' + " ".join(map(str, range(250)))).keys.count("&") == search.MAX_LOOKUPS - 1
    keys = search.columns(" ".join(f"{n}{'𐐨' * 30}" for n in range(50_000)), None)["keys"]
    assert len(keys.encode()) < 900_000  # Postgres refuses a megabyte


async def test_a_list_is_counted_and_pages_both_ways_however_many_match(bus, pool, monkeypatch):
    await publish(bus, *(failure(run(n, branch=f"b{n}"), read=saying("odd" if n % 2 else "even")) for n in range(14)))
    await projector.catch_up(bus, pool)

    async def page(before=None, after=None):
        shown = await queries.page(pool, queries.Search(words="odd"), before=before, after=after, limit=3)
        return shown, " ".join(record.history.failure.run.branch for record in shown.records)

    for most, nearest, count in ((7, 1000, 7), (6, 1000, None), (6, 3, None)):
        monkeypatch.setattr(queries, "NEAREST", nearest)
        monkeypatch.setattr(queries, "MAX_COUNTED", most)
        first, top = await page()
        second, middle = await page(before=first.older)
        third, bottom = await page(before=second.older)
        assert (top, middle, bottom) == ("b13 b11 b9", "b7 b5 b3", "b1")
        assert (first.newer, third.older, first.count, third.count) == (None, None, count, count)
        assert [(await page(after=each.newer))[0] for each in (third, second)] == [second, first]
        assert [(await page(**cursor))[1] for cursor in ({"after": 999}, {"before": 1})] == [top, "b5 b3 b1"]


async def test_a_postgres_that_does_not_answer_counts_as_down(pool, monkeypatch):
    monkeypatch.setattr(database, "ANSWER_SECONDS", 0.01)
    with pytest.raises(database.PostgresUnavailable):
        await database.ask(pool, lambda connection: connection.execute("SELECT pg_sleep(600)"))


async def test_what_the_last_release_stored_is_found_in_the_new_way(bus, database_url):
    old = replace(
        failure(run(1), read=reading(failed_tests=tuple(f"test_{n}" for n in range(9)))),
        repository=Repository("shop", path="/work/shop"),
    )
    await publish(bus, old)
    connection = await asyncpg.connect(database_url)
    for script in sorted((files("cimend_ledger") / "migrations").iterdir())[:4]:
        await connection.execute(script.read_text())
    await connection.execute(
        f"""
        CREATE TABLE migrations AS SELECT generate_series(1, 4) AS number;
        INSERT INTO repositories VALUES ('shop', 'shop');
        INSERT INTO failures VALUES ('{old.failure_id}', 1, now(), 'shop', 'b', 1, 'detected', NULL, NULL, 'test_0');
        UPDATE checkpoint SET sequence = 1
        """
    )
    await connection.close()
    async with database.connect(database_url) as pool:
        await projector.catch_up(bus, pool)
        assert await found(pool, "test_8", scope=Scope("/work/shop")) == [old.run.branch]
