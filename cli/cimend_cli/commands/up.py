from cimend_cli.options import Config, DataDir, Format, Host, Port


def up(
    *,
    data_dir: DataDir = None,
    port: Port = None,
    host: Host = None,
    format: Format = "text",
    config: Config = None,
) -> None:
    """Run every service here, on embedded NATS and Postgres unless URLs are set."""
    import asyncio

    from cimend import telemetry
    from cimend_cli import config as settings
    from cimend_cli import hosting, local
    from cimend_cli.output import Output

    chosen = settings.load(config, data_dir=data_dir, port=port, host=host)
    telemetry.start("cimend", chosen.log_level)

    async def main() -> None:
        async with local.up(chosen) as address:
            stop = hosting.stop_requested()
            output = Output(format == "json")
            output.result({"url": address.url, "token": address.token, "data_dir": chosen.data_dir})
            output.row("cimend", f"is up, with its data in {chosen.data_dir}", "green")
            output.row("failures", local.link(address))
            await stop.wait()

    asyncio.run(main())
