"""Test reports and SARIF files: reading them, and adding what they say to the reading of a log."""
