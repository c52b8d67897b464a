"""The user, as the one who makes a request of an MCP server by hand."""

from dataclasses import dataclass
from pathlib import Path

from longwatch.agent.model_retry import sampling_query
from longwatch.backends.contract import Backend
from longwatch.core.errors import UserError
from longwatch.core.messages import Reply
from longwatch.core.prompts import Prompt
from longwatch.mcp.requester import Requester, Sampling
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.store.store import Store


@dataclass
class ManualRequester(Requester):
    store: Store
    configuration: Configuration
    backend: Backend
    inbox: Inbox
    folder: Path | None = None

    async def ask(self, prompt: Prompt) -> Prompt:
        return await self.inbox.ask(prompt)

    async def sample(self, sampling: Sampling) -> Reply:
        """With no run to count against, it counts in the day's spending alone."""
        model = self.configuration.current().model
        if model is None:
            raise UserError("No model is set up.")
        reply = await self.backend.reply(sampling_query(sampling, "desk", model), lambda _: None)
        self.store.spending.add(reply.model, reply.usage)
        return reply
