"""Makes GitHub show what the log says."""
