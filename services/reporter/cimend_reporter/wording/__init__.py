"""Everything that cimend says on GitHub. What came from a log, a branch or a model goes through `untrusted`."""
