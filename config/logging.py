"""Structured logs on stderr, with secrets and exception messages redacted.

The format is JSON lines for a service, and colored text for a terminal.
"""

import json
import logging
import os
import re
import sys
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import psycopg
import structlog
from structlog.typing import EventDict

# Whatever a client puts in a URL reaches uvicorn's access log and Django's request log.
SECRET_PATTERN = re.compile(
    r"""
      (?<=\?) [\w%] (?:\\.|[^\s"\\])*                 # a query string: tokens, contact searches
    | eyJ [\w.-]{20,}                                # a JWT
    | [0-9a-f]{32} \. [\w.:%-]{43,}                  # a signed inbox or unsubscribe link
    | (?<=/bot) \d+ (?::|%3A) [\w-]+                 # a Telegram bot token
    | (?<=/) [0-9a-z]{5,7} - [0-9a-f]{32} \b         # a password reset token
    """,
    re.VERBOSE,
)
# The messages of these exceptions contain identifiers, not data, so they are safe to log.
PROGRAMMING_ERRORS = (AttributeError, ImportError, NameError, TypeError)


def configure_logging(*, level: str, log_format: str | None) -> dict[str, Any]:
    """Configure structlog, and return the value of Django's LOGGING setting.

    `log_format` is "json" or "console". None selects "console" if stderr is a terminal.
    """
    # Skip collecting the caller, thread and process of each record. No format shows them, and
    # the consumer writes a record for every event.
    logging._srcfile = None
    logging.logThreads = logging.logMultiprocessing = logging.logProcesses = False
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, _build_logger_arguments],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    log_format = log_format or ("console" if sys.stderr.isatty() else "json")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"structured": {"()": RedactingFormatter, "log_format": log_format}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "structured"}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {
            "django": {"handlers": [], "level": "INFO"},
            # uvicorn's own handlers would bypass the formatter. With --no-access-log, its access
            # logger has no handlers and must stay silent.
            "uvicorn": {"handlers": [], "propagate": True},
            "uvicorn.access": {"propagate": logging.getLogger("uvicorn.access").hasHandlers()},
            "axes": {"level": "WARNING"},
            "celery": {"level": "WARNING"},
            # kafka-python logs each reconnection as an error. Vestnik logs an outage once.
            "kafka": {"level": "CRITICAL"},
        },
    }


class RedactingFormatter(logging.Formatter):
    """Formats structlog's records, whose message is a dict, and other libraries' records alike."""

    def __init__(self, log_format: str) -> None:
        super().__init__()
        self._render: Callable[[EventDict], str]
        if log_format == "json":
            self._render = json.JSONEncoder(default=str).encode
        else:
            renderer = structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
            )
            self._render = partial(renderer, None, "")

    def format(self, record: logging.LogRecord) -> str:
        timestamp = datetime.fromtimestamp(record.created, UTC).isoformat()
        fields = {
            **(record.msg if isinstance(record.msg, dict) else {"event": record.getMessage()}),
            "level": record.levelname.lower(),
            "logger": record.name,
            "timestamp": timestamp.replace("+00:00", "Z"),
        }
        if record.exc_info:
            fields["exception"] = format_traceback(record.exc_info[1])
            if record.name == "celery.app.trace":
                # Celery appends the exception's message to its own.
                fields["event"] = fields["event"].partition(": ")[0]
        output = self._render(fields)
        # The record of an ingested event holds only ids, and scanning it would add a tenth to the
        # cost of the event.
        has_only_ids = record.name == "crm_ingest" and record.levelno == logging.INFO
        return output if has_only_ids else SECRET_PATTERN.sub("[hidden]", output)


def format_traceback(error: BaseException | None) -> str:
    """Return the tracebacks of `error` and its causes, oldest first, without their messages.

    Exception messages quote data: PostgreSQL prints the whole failing row, and a client prints
    the URL or the address that it was given. The type, the stack and the error code are enough
    to find the cause.
    """
    sections, seen_ids = [], set()
    while error is not None and id(error) not in seen_ids:
        seen_ids.add(id(error))
        stack = "".join(traceback.format_tb(error.__traceback__))
        sections.append(stack + _describe_exception(error))
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ if error.__suppress_context__ else error.__context__
    return "\n\nwhich led to:\n\n".join(reversed(sections))


def _describe_exception(error: BaseException) -> str:
    """Return the type of `error`, and those of its details that cannot contain data."""
    name = f"{type(error).__module__}.{type(error).__name__}".removeprefix("builtins.")
    details: list[str | None] = []
    if isinstance(error, psycopg.Error):
        diag = error.diag
        details = [error.sqlstate, diag.table_name, diag.column_name, diag.constraint_name]
    elif isinstance(error, OSError) and isinstance(error.errno, int):
        details = [os.strerror(error.errno)]
    elif isinstance(error, PROGRAMMING_ERRORS):
        details = [str(error)]
    return f"{name}: {' '.join(filter(None, details))}".removesuffix(": ")


def _build_logger_arguments(logger: object, level: str, fields: EventDict) -> tuple[Any, ...]:
    """Return `(args, kwargs)` for the standard logger, with `fields` as the message."""
    return (fields,), {"exc_info": fields.pop("exc_info", None)}
