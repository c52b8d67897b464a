"""The caller of an MCP request, to whom a server may report progress and put questions meanwhile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict

from longwatch.core.events import InputRequested
from longwatch.core.messages import Blob, Message, Reply
from longwatch.core.prompts import Prompt
from longwatch.core.record import JsonObject
from longwatch.core.runs import Progress


@dataclass(frozen=True)
class Sampling:
    """A server's request for a reply from the model."""

    server: str
    system: str
    messages: Sequence[Message]
    images: Mapping[str, bytes]
    max_tokens: int

    def read_blob(self, blob: Blob) -> bytes:
        return self.images[blob.hash]


class InputNeeded(NamedTuple):
    """A server's answer that it needs some input, after which the request is to be sent again."""

    opaque: JsonObject
    from_person: bool


class GivenInput(TypedDict, total=False):
    """The input that is sent with a repeated request, as the SDK's keywords."""

    input_responses: dict[str, Any] | None
    request_state: str | None


class Requester(Protocol):
    """Handles a server's questions. The default methods suit a caller that keeps no record of the request."""

    folder: Path | None

    async def ask(self, prompt: Prompt) -> Prompt:
        """Show a prompt, and return it once it is closed."""

    async def sample(self, sampling: Sampling) -> Reply: ...

    def report(self, progress: Progress) -> None:
        return None

    def unanswered_input(self) -> InputRequested | None:
        """Return the input request that an earlier runtime left unanswered, if any."""
        return None

    def note_input_wait(self, opaque: JsonObject) -> str | None:
        """Note that the server waits for input. If that note outlives the runtime, return its id."""
        return None

    def note_sending(self) -> None:
        """Note that the request is about to be sent."""
        return
