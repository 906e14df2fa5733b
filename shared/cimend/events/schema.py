"""The JSON Schema of the log's entries. `make schemas` writes it to the docs."""

import json

import msgspec

from cimend.events.entry import Entry


def schema() -> str:
    return json.dumps(msgspec.json.schema(Entry), indent=1)


if __name__ == "__main__":
    print(schema())
