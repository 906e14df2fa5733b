"""Stateful stand-ins for remote services, served over HTTP on loopback to the real clients."""
