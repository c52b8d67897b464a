"""What crews need of the supervisor, which is made after them."""

from typing import Protocol

from longwatch.core.messages import UserMessage
from longwatch.core.runs import Reason, Run


class Starter(Protocol):
    def begin(self, run: Run, message: UserMessage | None) -> Run: ...

    async def stop(self, run: Run, reason: Reason = ..., detail: str = ...) -> Run: ...
