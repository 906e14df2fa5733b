"""The ledger's pages for people: read-only, and rendered here."""
