"""`longwatch skills`."""

import click

from longwatch.cli import folders
from longwatch.cli.plumbing import asynchronous, call, json_option, show
from longwatch.rpc.methods.plugins import ListLibrary


@click.command()
@click.option(
    "--folder",
    type=folders.Folder(),
    help="Whose own skills to include. Default: here.",
)
@json_option
@asynchronous
async def skills(folder: str | None) -> None:
    """List the skills, prompt templates, roles and workflows, and the files that did not load."""
    stock = await call(ListLibrary(folder=folder or folders.here()))
    show(stock, stock.report())
