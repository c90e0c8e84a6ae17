"""How a command ends: in words if it failed, and with `--json` in exactly one JSON object."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import typer

_fields: ContextVar[dict[str, Any]] = ContextVar("fields")


def add_to_json(fields: dict[str, Any]) -> None:
    _fields.get().update(fields)


def in_words(error: BaseException) -> str:
    # Only in this form does a usage error name its option.
    message = getattr(error, "format_message", error.__str__)() or type(error).__name__
    return "\n".join([message, *getattr(error, "__notes__", ())])


@contextmanager
def json_outcome(asked: bool) -> Iterator[None]:
    """`ok` agrees with the exit status, and a failure has an `error`."""
    fields: dict[str, Any] = {}
    _fields.set(fields)
    error = None
    try:
        yield
    except typer.Exit as stop:
        error = "The other fields say what failed." if stop.exit_code else None
        raise
    except Exception as failure:
        error = in_words(failure)
        raise
    finally:
        if error and asked:
            fields |= {"ok": False, "error": error}
        if fields:
            print(json.dumps({"ok": True} | fields, indent=2, default=str))
