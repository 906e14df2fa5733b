from typing import Annotated

from cyclopts import Parameter, validators

from cimend_cli.commands.options import Config, Files, Format


def explain(
    *logs: Annotated[str, Parameter(allow_leading_hyphen=True)],
    format: Format = "text",
    budget: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 8000,
    report: Files = None,
    baseline: str | None = None,
    model: Annotated[bool, Parameter(show_default=False)] = True,
    config: Config = None,
) -> int:
    """Read, diagnose and route log files, or standard input. It needs no server.

    Parameters
    ----------
    logs
        Log files, plain or .gz, or GitHub's .zip of a run's logs; "-" or nothing reads standard input.
        A file that ends in .xml or .sarif is taken as a report.
    budget
        The most characters that the excerpt may have.
    report
        A JUnit XML or SARIF file of the log's job, or a .zip of them. It may be given several times.
    baseline
        The log of the same job when it last passed. Lines that it has too count for less.
    model
        Ask the model where the rules are not sure, if one is set.
    """
    from cimend_cli.commands import config as settings
    from cimend_cli.commands.explain import explainer
    from cimend_cli.terminal.output import Output

    return explainer.explain(
        logs,
        report or (),
        settings.load(config, trust_checkout=False, analysis=None if model else "never"),
        budget,
        baseline,
        Output(format == "json"),
    )
