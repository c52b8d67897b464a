"""The parameters that several commands share. A folder is on the runtime's disk, maybe a host's."""

import contextlib
import math
import re
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar

import click
from pydantic_core import from_json

from longwatch.cli import stdin
from longwatch.cli.attachments import staged
from longwatch.cli.invocation import call, host
from longwatch.cli.output import remark
from longwatch.core import tool_lists
from longwatch.core.attachments import vision_warning
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.models import Effort
from longwatch.core.permissions import Mode
from longwatch.core.record import JsonObject
from longwatch.core.runs import Budget
from longwatch.core.terminals import parse_terminal_command
from longwatch.rpc.methods.chats import ReadChat
from longwatch.rpc.methods.models import GetModel
from longwatch.rpc.methods.settings import GetSettings
from longwatch.system.paths import expand_home
from longwatch.system.text_file import TextFile

_ABSOLUTE: Final = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")


class FolderParam(click.Path):
    """A folder that exists. On a host, the runtime checks that."""

    def __init__(self) -> None:
        super().__init__(exists=True, file_okay=False, resolve_path=True)
        self.name = "dir"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return absolute_path(str(value)) if host() else str(super().convert(str(value), param, ctx))


def absolute_path(path: str | Path) -> str:
    """Make a path absolute. On a host, a relative path starts from the home there, as for scp."""
    if not (named := host()):
        return str(expand_home(path).absolute())
    if str(path).partition("/")[0] in ("", ".", "..") and not str(path).startswith("/"):
        raise click.UsageError(
            f"The current folder is not on {named.target}. Name one there with --folder: "
            "by its whole path, or from the home."
        )
    return str(path) if _ABSOLUTE.match(str(path)) else f"~/{path}"


def current_folder() -> str | None:
    """Return the current folder, or None if the runtime is on another host."""
    try:
        return None if host() else str(Path.cwd())
    except FileNotFoundError:
        raise UserError("The current folder has been deleted. Change to another, or give --folder.") from None


F = TypeVar("F", bound=Callable[..., Any])


def _require_positive(context: click.Context, _: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("it must be a number above 0.")
    return value


def _budget_option(name: str, kind: type, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(
        f"--max-{name}", name, type=kind, callback=_require_positive, metavar=metavar, help=text
    )


def combine_options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _text_or_stdin(context: click.Context, parameter: click.Parameter, value: str) -> str:
    if value != "-":
        return value
    try:
        file = TextFile.decode(stdin.read_all())
    except UserError as error:
        raise click.UsageError(str(error)) from None
    if file is None:
        raise click.BadParameter("what came on stdin is not text.")
    # What is piped in may be anybody's text, so it never runs as a command.
    return f" {file.text}" if parse_terminal_command(file.text) else file.text


def _parse_json_object(context: click.Context, parameter: click.Parameter, value: str) -> JsonObject:
    try:
        parsed = from_json(value.encode(errors="replace"))
    except ValueError as error:
        raise click.UsageError(f"The arguments are not JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise click.UsageError('The arguments must be a JSON object, such as \'{"path": "."}\'.')
    return parsed


text_argument: Final = click.argument("text", callback=_text_or_stdin)

json_argument: Final = click.argument(
    "arguments", metavar="[JSON]", default="{}", callback=_parse_json_object
)

chat_option: Final = click.option(
    "--chat", metavar="ID", help="Go on in this chat. It keeps the options that you give."
)

attach_option: Final = click.option(
    "--attach",
    multiple=True,
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Attach a file or a folder. It can be given many times.",
)

limit_options: Final = combine_options(
    click.option(
        "--tools", metavar="LIST", help="Groups, tools, mcp:SERVER, mcp:* or saved lists, with commas."
    ),
    _budget_option("cost", float, "USD", "A budget of dollars."),
    _budget_option("tokens", int, "N", "A budget of tokens."),
    _budget_option("minutes", float, "N", "A budget of working time."),
)

work_options: Final = combine_options(
    click.option(
        "--folder",
        type=FolderParam(),
        help="Where the agent works. Default: here, or the chat's own. On a host, a scratch folder.",
    ),
    click.option("--model", metavar="PROVIDER/NAME", help="The model to use."),
    click.option(
        "--mode", type=click.Choice([mode.value for mode in Mode]), help="What the agent may do unasked."
    ),
    click.option(
        "--effort", type=click.Choice([effort.value for effort in Effort]), help="How hard it reasons."
    ),
    click.option("--role", metavar="NAME", help="A role, with its prompt, model, effort and tools."),
    click.option(
        "--worktree", "isolated", is_flag=True, default=None, help="Work in a git worktree of its own."
    ),
    limit_options,
)


class RunOptions(NamedTuple):
    options: ChatOptions
    tools: tuple[str, ...] | None
    budget: Budget | None

    @classmethod
    def parse(cls, values: dict[str, Any], *, here: bool) -> "RunOptions":
        """Build from click's values. With `here`, the folder defaults to the current one."""
        options, budget = ChatOptions.model_validate(values), Budget.model_validate(values)
        if here and options.folder is None:
            options = options.but(folder=current_folder())
        if options.folder and options.folder.encode(errors="replace").decode() != options.folder:
            raise UserError(f"The name of the folder {options.folder} is not valid text. Rename it.")
        tools = None if values["tools"] is None else tool_lists.split(values["tools"])
        return cls(options, tools, None if budget == Budget() else budget)


@contextlib.asynccontextmanager
async def preparing_run(
    paths: Sequence[Path], chat: str | None, options: ChatOptions
) -> AsyncIterator[tuple[str, ...]]:
    """Stage the files and yield their ids. Warns of config mistakes, and of images the model cannot see."""
    settings = await call(GetSettings())
    for warning in settings.warnings:
        remark(f"Warning: {warning}")
    async with staged(paths) as attachments:
        if any(each.images for each in attachments):
            model = options.model or (chat and (await call(ReadChat(chat=chat, limit=1))).chat.model)
            model = model or settings.config.model
            if model and (unseen := vision_warning(await call(GetModel(model=model)), attachments)):
                remark(f"Warning: {unseen}")
        yield tuple(each.id for each in attachments)
