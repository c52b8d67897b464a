"""The method `chats.search`, which finds words in all chats."""

from collections import defaultdict
from typing import Final

from longwatch.core.search import Found, Snipper, phrases
from longwatch.rpc.methods.chats import SearchChats
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store

_SNIPPETS_A_CHAT: Final = 3
_QUERY_CHARACTERS: Final = 1000


class ChatSearch:
    def __init__(self, store: Store) -> None:
        self._store = store

    @endpoint(Transaction.NONE)
    def search(self, request: SearchChats) -> tuple[Found, ...]:
        # The start of a pasted page finds it as well as the whole would, since it may end in mid-word.
        if not (sought := phrases(request.query[:_QUERY_CHARACTERS])):
            return ()
        matches = self._store.index.find(sought, chats=request.limit, each=_SNIPPETS_A_CHAT)
        snipper, snippets = Snipper(sought), defaultdict(list)
        for chat, number, text, is_markdown in self._store.journal.said_in(matches):
            snippets[chat].append(snipper.snippet(number, text, is_markdown=is_markdown))
        return tuple(
            Found(id=chat.id, title=chat.title, updated_at=chat.updated_at, snippets=tuple(snippets[chat.id]))
            for chat in self._store.chats.among(matches)
        )
