"""NATS and Postgres of cimend's own, for when no URL is set."""
