"""Diagnoses a failure, then routes it: fix, re-run or escalate."""
