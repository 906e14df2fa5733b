"""Says which issue a failure belongs to, and moves issues through their life."""
