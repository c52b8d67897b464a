"""Why a server cannot be used, and what to do about it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from longwatch.core import wording
from longwatch.core.mcp_servers import Problem
from longwatch.core.record import explain

_NODE: Final = "Node.js (https://nodejs.org)"
_UV: Final = "uv (https://docs.astral.sh/uv)"
_PART_OF: Final[Mapping[str, str]] = {"npx": _NODE, "npm": _NODE, "node": _NODE, "uvx": _UV, "uv": _UV}


@dataclass
class ServerFailure(Exception):
    problem: Problem
    cause: str
    fix: str = ""
    missing: tuple[str, ...] = ()


def not_found(command: str, looked_in: str, trouble: str = "") -> ServerFailure:
    places = ", ".join(looked_in.split(os.pathsep))
    if " " in command and os.sep not in command.partition(" ")[0]:
        fix = "Give the program alone as the command, and the other words as its arguments."
    elif os.sep in command:
        fix = "Check the command's path."
    else:
        package = _PART_OF.get(command, "it")
        fix = f"Install {package} and restart the server, or give the command's whole path."
    where = "" if Path(command).is_absolute() else f"Longwatch looked in: {places}. {trouble}"
    return ServerFailure("not_found", f"The command {command} was not found. {where}".rstrip(), fix)


def not_in_the_sandbox(command: str, *, exists_outside: bool) -> ServerFailure:
    lacking = f"The sandbox lacks the command {command}, or the interpreter that its first line names."
    return ServerFailure(
        "not_found",
        lacking if exists_outside else f"The command {command} was not found in the container.",
        "Grant the sandbox a package or a reference folder that has it, or take the server out of it.",
    )


def timed_out(seconds: float) -> ServerFailure:
    return ServerFailure(
        "timed_out",
        f"It timed out: there was no answer within {wording.duration(seconds)}.",
        "Check that it is an MCP server. If a first download makes it slow, raise its connect_timeout.",
    )


def not_connected(error: BaseException) -> ServerFailure:
    return ServerFailure(
        "other", f"It could not be connected: {describe_error(error)}.", "Check that it is an MCP server."
    )


def needs_sign_in(server: str) -> ServerFailure:
    return ServerFailure("needs_sign_in", "It needs you to sign in.", f"Sign in to {server} in your browser.")


def first_leaf_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe_error(error: BaseException) -> str:
    text = explain(error) if isinstance(error, ValidationError) else str(error) or type(error).__name__
    return wording.one_line(text, 2000).rstrip(".")
