"""What the runtime lends to every plugin, and to one call of its code."""

from collections.abc import Callable
from dataclasses import dataclass

from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.runs import Run
from longwatch.mcp.requester import Requester
from longwatch.plugin import Message
from longwatch.rpc.notices import Notice
from longwatch.runtime.inbox import Inbox
from longwatch.runtime.plugins.segments import Segments
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.store import Store
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths
from longwatch.tools.crew import Crews
from longwatch.tools.request_restart import Restarter


@dataclass(frozen=True)
class Lent:
    store: Store
    inbox: Inbox
    keys: KeyChain
    paths: Paths
    children: Children
    sandboxes: Sandboxes
    restarter: Restarter
    crews: Crews
    segments: Segments
    publish: Callable[[Notice], None]


@dataclass(frozen=True)
class Occasion:
    chat: Chat | None = None
    run: Run | None = None
    requester: Requester | None = None
    """The run that questions and progress belong to. With none, they stand alone."""
    needs: Level = Level.TRUSTED
    """Of whoever answers a question."""
    gone: str | None = None
    """The id of a chat that was deleted."""
    steering: Callable[[], list[Message]] = list
