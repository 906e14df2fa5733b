"""A repository's settings file, as an event."""

from cimend.config import policy
from cimend.core.errors import Problem
from cimend.events.catalogue import SettingsRead
from cimend.events.repository_settings import RepositorySettings
from cimend.logs.redact import credentials, redact_text
from cimend.logs.rule_checks import check_rules


def settings_read(data: bytes | None) -> SettingsRead:
    try:
        settings = policy.parse(data or b"")
        check_rules(settings.rules, policy.FILE)
        if credentials((data or b"").decode(errors="replace")):
            raise Problem(f"{policy.FILE}: it holds a credential, which cimend will not store; take it out")
    except Problem as problem:
        return SettingsRead(RepositorySettings(), redact_text(str(problem))[:1000])
    return SettingsRead(settings)
