async def rows(pool):
    """All that the ledger has derived."""
    tables = ("checkpoint", "paused", "repositories", "events", "failures", "issues", "rounds", "search")
    tables += ("tests", "test_failures")
    return {table: sorted(row[0] for row in await pool.fetch(f"SELECT t::text FROM {table} t")) for table in tables}
