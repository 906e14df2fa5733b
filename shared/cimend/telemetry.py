"""Log lines and traces."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import structlog
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from structlog.typing import EventDict, Processor

_propagator = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("cimend")


def start(service: str, level: str, output: TextIO = sys.stderr) -> None:
    """Log for a person on a terminal, and as JSON anywhere else."""
    rendering: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if output.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _add_trace_id,
            *rendering,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(output),
    )
    logging.basicConfig(stream=output, level=logging.WARNING, force=True)
    trace.set_tracer_provider(TracerProvider(resource=Resource.create({"service.name": service})))


def _add_trace_id(_logger: object, _method: str, line: EventDict) -> EventDict:
    context = trace.get_current_span().get_span_context()
    if context.is_valid:
        line["trace_id"] = trace.format_trace_id(context.trace_id)
    return line


@contextmanager
def span(name: str, parent: str | None = None, **attributes: str | int) -> Iterator[trace.Span]:
    """A span under the `traceparent` given, or else under the current span."""
    context = _propagator.extract({"traceparent": parent}) if parent else None
    named = {f"cimend.{key}": value for key, value in attributes.items()}
    with _tracer.start_as_current_span(name, context, attributes=named) as current:
        yield current


def traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent")
