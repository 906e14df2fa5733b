from functools import partial

from cimend_cli.options import Config, DataDir, Format


def rebuild(*, format: Format = "text", data_dir: DataDir = None, config: Config = None) -> None:
    """Rebuild Postgres from the log. The pages keep answering, and Ctrl-C leaves everything as it was."""
    from cimend_cli import config as settings
    from cimend_cli import rebuilding, server
    from cimend_cli.output import Output

    work = partial(rebuilding.rebuild, Output(format == "json"))
    server.operate(settings.load(config, trust_checkout=False, data_dir=data_dir), work, ledger_only=True)
