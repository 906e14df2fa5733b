"""A map that keeps what was set lately, so that a busy repository's memory stays flat."""

from typing import Generic, Self, TypeVar

from immutables import Map

from cimend.values import Value

KEPT = 10_000  # at least; at most twice as many

V = TypeVar("V")


class Latest(Value, Generic[V]):
    newer: Map[str, V] = Map()
    older: Map[str, V] = Map()

    def __contains__(self, key: str) -> bool:
        return key in self.newer or key in self.older

    def get(self, key: str) -> V | None:
        return self.newer[key] if key in self.newer else self.older.get(key)

    def set(self, key: str, value: V) -> Self:
        newer = self.newer.set(key, value)
        return type(self)(newer, self.older) if len(newer) < KEPT else type(self)(Map(), newer)
