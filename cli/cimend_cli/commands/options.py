"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

Format = Annotated[
    Literal["text", "json"],
    Parameter(help="json prints one object a line on standard output, and all else on standard error."),
]
DataDir = Annotated[Path | None, Parameter(help="Where the embedded servers keep their data.")]
Config = Annotated[Path | None, Parameter(help="The operator's settings, instead of cimend.toml.")]
Port = Annotated[
    int | None,
    Parameter(validator=validators.Number(gte=0, lte=65535), help="The port to serve on; 0 takes any free one."),
]
Host = Annotated[str | None, Parameter(help="The address to serve on.")]
ServiceName = Literal["ingest", "detector", "analyzer", "fixer", "reporter", "ledger"]
Files = Annotated[list[str] | None, Parameter(negative=())]  # an option that may be given several times
Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Repositories = Annotated[list[str] | None, Parameter(negative=(), help="A repository to watch, as owner/name.")]
Repository = Annotated[
    str | None,
    Parameter(
        name=("--repo", "--repository"), help="Only this repository: owner/name, or a checkout's folder name or path."
    ),
]
Since = Annotated[str | None, Parameter(help="From this time (2026-01-31, in UTC) or this long ago (12h, 7d).")]
Until = Annotated[str | None, Parameter(help="Up to this time, or this long ago.")]
