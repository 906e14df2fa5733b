"""Noticing that a person has reverted one of cimend's commits."""

import re
from collections.abc import Iterator, Mapping

from cimend.core.values import derive_id
from cimend.events.catalogue import FixReverted
from cimend.events.ids import FailureId
from cimend.forge import commits
from cimend_ingest.records import Fact


def facts(repository: str, history: Mapping[str, str]) -> list[Fact]:
    """The history gives each commit's message."""
    return [Fact(derive_id(repository, "reverted", revert.commit), revert) for revert in _reverts(history)]


def _reverts(history: Mapping[str, str]) -> Iterator[FixReverted]:
    for commit, message in history.items():
        for reverted in re.findall(r"(?m)^This reverts commit ([0-9a-f]{40,64})", message)[:1]:
            said = history.get(reverted, "")
            mark, fingerprint = commits.trailer(commits.FAILURE, said), commits.trailer(commits.FINGERPRINT, said)
            # Reverting a squashed pull request that merely got a fix is no verdict on the fix.
            if mark and fingerprint and commits.is_own(said):
                failure_id, _, round = mark.partition("_")
                yield FixReverted(
                    FailureId(failure_id), fingerprint, commits.trailer(commits.CHANGE, said) or "", commit, round
                )
