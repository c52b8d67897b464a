"""Reading all of a chat, which may be more than one message can carry."""

from longwatch.rpc.link import Link
from longwatch.rpc.methods.chats import Page, ReadChat


async def read_whole(link: Link, chat: str) -> Page:
    pages = [await link.call(ReadChat(chat=chat))]
    while pages[-1].has_older:
        pages.append(await link.call(ReadChat(chat=chat, before=pages[-1].entries[0].number, limit=1000)))
    return pages[0].but(entries=tuple(entry for page in reversed(pages) for entry in page.entries))
