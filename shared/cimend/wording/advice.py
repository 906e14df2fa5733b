"""Advice that more than one service gives."""

import json

from cimend.core.untrusted import block, prose
from cimend.events.findings import Advice

SET_A_KEY = Advice("Whoever runs cimend can set `ANTHROPIC_API_KEY`, so that Claude tries failures like this one.")


def setting(purpose: str, name: str, value: str) -> Advice:
    """A line for the repository's settings. JSON's strings are TOML's too."""
    return Advice(
        f"{purpose}, put this in `.cimend.toml`:", f"{name} = {json.dumps(value, ensure_ascii=False)}", "toml"
    )


def as_markdown(advice: Advice) -> str:
    return prose(advice.text) + (f"\n\n{block(advice.paste, advice.language)}" if advice.paste else "")
