"""Where a validated fix goes: to a checkout on this machine, or to GitHub."""
