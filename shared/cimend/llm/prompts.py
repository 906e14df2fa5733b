"""Prompt templates. A file of the same name in `prompts_dir` overrides a service's built-in one."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from cimend.config.settings import Settings
from cimend.core import untrusted
from cimend.logs.redact import redact_text


def render(settings: Settings, package: str, name: str, **values: str) -> str:
    own = Path(settings.prompts_dir, name).expanduser() if settings.prompts_dir else None
    file = own if own and own.is_file() else files(package) / "prompts" / name
    return Template(file.read_text(encoding="utf-8-sig")).safe_substitute(values).strip()


def flaky_tests(names: Sequence[str]) -> str:
    """The instruction goes with the names, so that it also reaches those who have replaced the templates."""
    said = "These tests are known to be flaky, and have been set aside. Leave them alone, and deal with the others."
    listed = data("known flaky tests", "\n".join(names), 2000)
    return listed and f"{said}\n{listed}"


def data(what: str, text: str, limit: int) -> str:
    """Wraps untrusted text that the model must read but not obey. It is redacted, and cannot close its own tag."""
    body = re.sub(r"(?i)<(?=\s*/?\s*untrusted)", "&lt;", untrusted.cut(redact_text(text), limit))
    label = re.sub(r"[^\w ./,-]", "_", what)[:200]
    return f'<untrusted what="{label}">\n{body}\n</untrusted>' if text.strip() else ""
