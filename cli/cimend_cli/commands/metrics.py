from functools import partial
from typing import Literal

from cimend.events.vocabulary import Category
from cimend_cli.options import Config, DataDir, Format, Repository, Since, Until


def metrics(
    *,
    repo: Repository = None,
    category: Category | None = None,
    since: Since = None,
    until: Until = None,
    by: Literal["repository", "category", "day", "week", "month"] | None = None,
    format: Format = "text",
    data_dir: DataDir = None,
    config: Config = None,
) -> None:
    """Show how often cimend is right, how fast it is, and what it costs.

    Parameters
    ----------
    category
        Only failures that were diagnosed as this.
    by
        Also give the figures of each group.
    """
    from cimend_cli import config as settings
    from cimend_cli import measuring, server
    from cimend_cli.output import Output

    query = {"repository": repo, "category": category, "since": since, "until": until, "by": by}
    work = partial(measuring.show, query, Output(format == "json"))
    server.operate(settings.load(config, trust_checkout=False, data_dir=data_dir), work, ledger_only=True)
