"""Turns what happened outside into facts."""
