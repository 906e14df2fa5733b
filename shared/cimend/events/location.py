"""A place in a repository."""

from cimend.core.values import Value


class Location(Value):
    path: str
    line: int | None = None
