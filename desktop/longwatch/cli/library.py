"""`longwatch skills`."""

import click

from longwatch.cli.invocation import async_json_command, call, show
from longwatch.cli.options import FolderParam, current_folder
from longwatch.rpc.methods.plugins import ListLibrary


@click.command()
@click.option(
    "--folder",
    type=FolderParam(),
    help="Whose own skills to include. Default: here.",
)
@async_json_command
async def skills(folder: str | None) -> None:
    """List the skills, prompt templates, roles and workflows, and the files that did not load."""
    stock = await call(ListLibrary(folder=folder or current_folder()))
    show(stock, stock.report())
