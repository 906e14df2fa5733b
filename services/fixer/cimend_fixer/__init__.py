"""Reproduces a failure, changes the code, validates the change and delivers it."""
