"""What a turn needs of the runtime: the plugins' hooks, and the inbox."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, Protocol

from longwatch.core.chats import Chat
from longwatch.core.permissions import Access
from longwatch.core.prompts import Prompt
from longwatch.core.record import JsonObject
from longwatch.core.runs import Run
from longwatch.mcp.requester import Requester
from longwatch.tools.tool import ToolContext


class ProposedCall(NamedTuple):
    """A call with valid arguments, as the plugins' hooks see it."""

    access: Access
    arguments: JsonObject
    addresses: tuple[str, ...] | None = ()
    """What its host resolves to, or None if the look-up is taking too long."""


class HookDecision(NamedTuple):
    """What the `before_tool` hooks decided about a call that none of them denied."""

    allowed: bool
    caution: str
    """Why the user must be asked in any mode, if they must."""
    environment: Mapping[str, str]
    prelude: str
    hidden: tuple[str, ...]


class Hooks(Protocol):
    async def starting(self, chat: Chat, run: Run, requester: Requester, *, is_first: bool) -> None:
        """Run the `turn_start` hooks, after the `chat_start` hooks if `is_first`."""

    async def instructions(self, chat: Chat, run: Run, requester: Requester) -> list[str]:
        """Return the texts that plugins add to the system prompt."""

    async def before_tool(
        self,
        proposal: ProposedCall,
        revise: Callable[[JsonObject], Awaitable[ProposedCall]],
        context: ToolContext,
    ) -> HookDecision:
        """Run the `before_tool` hooks, and raise if one denies. `revise` checks changed arguments."""

    async def objects_to(self, proposal: ProposedCall, chat: Chat, run: Run, requester: Requester) -> bool:
        """Whether a guard would deny that call, change it or ask about it."""

    async def after_tool(self, proposal: ProposedCall, text: str, context: ToolContext) -> str: ...


class PromptInbox(Protocol):
    async def ask(self, prompt: Prompt) -> Prompt:
        """Open the prompt, unless it is stored already, and return it once it is closed."""

    async def resume_after_wait(self, run: str) -> None:
        """Return once a run that has waited for a person may work again."""
