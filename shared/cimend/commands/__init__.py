"""Analysing commands: which program runs behind the launchers, and whether it checks, installs or fetches."""
