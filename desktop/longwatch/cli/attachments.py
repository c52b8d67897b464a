"""`longwatch extract`, and the staging that it shares with `--attach`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import click

from longwatch.cli.invocation import async_json_command, call, shared_link, show
from longwatch.cli.output import remark
from longwatch.core import wording
from longwatch.core.attachments import check_count
from longwatch.core.errors import UserError
from longwatch.core.messages import Attachment
from longwatch.rpc.attachment_upload import attach, whole_text
from longwatch.rpc.methods.attachments import RemoveAttachment


@click.command()
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@async_json_command
async def extract(file: Path) -> None:
    """Print the text that a model would get for a file or a folder."""
    async with staged([file]) as (attachment,):
        text = await whole_text(shared_link(), attachment)
    images = wording.count(len(attachment.images), "image")
    note = f"[{attachment.name} ({attachment.summary}) goes as {images}.]"
    show(attachment.but(text=text), text or note, data=bool(text))


@contextlib.asynccontextmanager
async def staged(paths: Sequence[Path]) -> AsyncIterator[list[Attachment]]:
    """Stage all the files, or raise an error naming each failure. Those not sent in the block are dropped."""
    check_count(len(paths))
    work = [asyncio.create_task(attach(shared_link(), path)) for path in dict.fromkeys(paths)]
    try:
        outcomes = await asyncio.gather(*work, return_exceptions=True)
        if refusals := [str(each) for each in outcomes if isinstance(each, UserError)]:
            raise UserError("\n".join(refusals))
        attachments = [each.result() for each in work]
        for each in filter(lambda each: each.warning, attachments):
            remark(f"Warning: {each.name}: {each.warning}")
        yield attachments
    finally:
        with contextlib.suppress(UserError):
            for done in (each for each in work if not (each.cancelled() or each.exception())):
                await call(RemoveAttachment(id=done.result().id))
