"""`longwatch sandbox` and `longwatch restart`."""

import os
from collections.abc import Callable
from typing import Any, Final, get_args

import click
from pydantic import ValidationError

from longwatch.cli.invocation import async_json_command, call, host, listening, show
from longwatch.cli.options import absolute_path, combine_options
from longwatch.cli.output import remark
from longwatch.core.errors import UserError
from longwatch.core.sandbox import Grants, NamedConfig, Restart
from longwatch.rpc.methods.sandbox import ChangeGrants, GetSandboxes, RestartSandbox, WaitForRestart
from longwatch.rpc.methods.settings import ListFolder
from longwatch.rpc.notices import Notice, SandboxesNotice
from longwatch.rpc.requests import Request


def _folder_or_default(context: click.Context, parameter: click.Parameter, value: str | None) -> str:
    above = context.parent.params.get("folder") if context.parent else None
    return value or above or "."


async def _resolve_folder(folder: str) -> str:
    whole = absolute_path(folder)
    return (await call(ListFolder(path=whole))).path if host() else os.path.realpath(whole)


_folder_option: Final = click.option(
    "--folder", metavar="DIR", callback=_folder_or_default, help="Default: here."
)

_grant_options: Final[Callable[[Any], Any]] = combine_options(
    click.option("--network", is_flag=True, help="The internet, and local services."),
    click.option("--mount", "mounts", metavar="DIR", multiple=True, help="A reference folder, read-only."),
    click.option("--package", "packages", metavar="NAME", multiple=True, help="This takes a container."),
    click.option("--ssh-agent", is_flag=True, help="Your SSH agent."),
    click.option(
        "--config", "configs", type=click.Choice(get_args(NamedConfig)), multiple=True, help="Read-only."
    ),
    click.option("--container", is_flag=True, help="A container in place of bubblewrap."),
    _folder_option,
)


@click.command()
@_folder_option
@async_json_command
async def restart(folder: str) -> None:
    """Restart the container that the folder's commands run in."""
    folder = await _resolve_folder(folder)
    await _follow_restart(RestartSandbox(folder=folder), folder)


@click.group(invoke_without_command=True)
@_folder_option
@async_json_command
async def sandbox(folder: str) -> None:
    """Show the folder's sandbox, or change what it is granted."""
    if click.get_current_context().invoked_subcommand is None:
        folder = (await call(ListFolder(path=await _resolve_folder(folder)))).path  # It has to exist.
        state = await call(GetSandboxes())
        engine, grants = state.engine_of(folder), state.of(folder).grants | Grants(network=state.network)
        lines = [f"Sandbox: {engine}", state.problem, *(grants.lines or ["Nothing is granted."])]
        shown = {"folder": folder, "engine": engine, "problem": state.problem, "grants": grants}
        show(shown, "\n".join(filter(None, lines)))


@sandbox.command()
@_grant_options
@async_json_command
async def grant(folder: str, **named: Any) -> None:
    """Give the folder's sandbox more."""
    grants, folder = _parse_grants(**named), await _resolve_folder(folder)
    await _follow_restart(ChangeGrants(folder=folder, add=grants), folder)


@sandbox.command()
@_grant_options
@async_json_command
async def withdraw(folder: str, **named: Any) -> None:
    """Take grants back."""
    grants, folder = _parse_grants(**named), await _resolve_folder(folder)
    await _follow_restart(ChangeGrants(folder=folder, remove=grants), folder)


def _parse_grants(mounts: tuple[str, ...], **others: Any) -> Grants:
    try:
        grants = Grants(mounts=tuple(map(absolute_path, mounts)), **others)
    except ValidationError as error:
        first = error.errors()[0]
        raise click.UsageError(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}.") from None
    if not grants:
        raise click.UsageError("Name a grant, such as --network.")
    return grants


async def _follow_restart(request: Request[Restart], folder: str) -> None:
    """Request a restart, print its progress, and raise if it fails. Ctrl+C ends only the wait."""
    printed: dict[str, str] = {}

    def print_progress(notice: Notice) -> None:
        if isinstance(notice, SandboxesNotice):
            state = notice.sandboxes
            ours = (each for each in state.restarts if each.folder == folder and not each.has_ended)
            news = {"stage": next((each.detail for each in ours), ""), "build": state.builds.get(folder, "")}
            for kind, line in news.items():
                if line and printed.get(kind) != line:
                    printed[kind] = line
                    remark(line)

    async with listening(print_progress) as link:
        ended = await link.call(WaitForRestart(restart=(await link.call(request)).id))
    if ended.stage == "failed":
        raise UserError(ended.detail)
    show(ended, ended.detail)
