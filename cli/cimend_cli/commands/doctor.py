from cimend_cli.options import Config, DataDir, Format, Repositories, ServiceName


def doctor(
    service: ServiceName | None = None,
    /,
    *,
    repo: Repositories = None,
    data_dir: DataDir = None,
    format: Format = "text",
    config: Config = None,
) -> int:
    """Check the servers, the sandbox, the credentials and their permissions, and say how to mend each.

    Parameters
    ----------
    service
        Check only what this one needs, as in its container.
    """
    import asyncio

    from cimend import telemetry
    from cimend_cli import config as settings
    from cimend_cli import examination
    from cimend_cli.output import Output

    chosen = settings.load(config, data_dir=data_dir, repositories=repo)
    telemetry.start("cimend", "error")
    return asyncio.run(examination.examine(chosen, service, Output(format == "json")))
