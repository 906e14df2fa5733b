"""Projects the log into Postgres, and serves it."""
