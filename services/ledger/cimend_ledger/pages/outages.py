"""What is wrong, and what to do about it, when a server that cimend depends on fails."""

from typing import Literal

from cimend.server.service import Context

_EFFECTS = {
    "Postgres": "cimend keeps working on failures, but cannot show them.",
    "NATS": "No work is being done, logs and patches cannot be shown, and the rest may be out of date.",
}
_SETTINGS = {"Postgres": "CIMEND_DATABASE_URL", "NATS": "CIMEND_NATS_URL"}


def down(context: Context, server: Literal["Postgres", "NATS"]) -> tuple[str, str]:
    if folder := next((each for each in context.folders if each.name == server.lower()), None):
        advice = f"cimend restarts it by itself. If this lasts, see {folder / 'server.log'}."
    else:
        advice = f"Start the server that {_SETTINGS[server]} names, or check that cimend can reach it."
    return f"{server} is not answering.", f"{_EFFECTS[server]} {advice}"


def storage(context: Context) -> tuple[str, str] | None:
    if not (why := context.storage_trouble):
        return None
    advice = "Until there is room, new failures are refused. Free some space, and cimend carries on."
    return "cimend cannot store anything.", f"{why[:1].upper()}{why[1:]}. {advice}"
