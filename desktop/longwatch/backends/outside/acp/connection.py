"""The connection to an agent's process. All that the agent says unasked arrives in one queue, in order."""

import asyncio
import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any, Final, TypeAlias, TypeVar

from acp import RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, JsonValue, ValidationError

from longwatch.backends.outside.contract import Process
from longwatch.core.agent_presets import preset_of
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.core.wording import one_line

M = TypeVar("M", bound=BaseModel)

_MOST_NOISE: Final = 1000
"""Lines in a row that are not messages. Programs do print a banner or a warning there."""
_ABOUT_A_KEY: Final = re.compile(
    r"(invalid|incorrect|missing).{1,3}api.?key|api.?key.{1,4}(invalid|not valid|missing|expired)"
    r"|unauthori[sz]ed|authentication",
    re.IGNORECASE,
)
"""A provider's refusal is passed on as any other error is."""


@dataclass(frozen=True)
class PermissionQuestion:
    request: schema.RequestPermissionRequest
    choice: asyncio.Future[str | None]

    def answer(self, option: str | None) -> None:
        """With None it is called off. The first answer counts."""
        if not self.choice.done():
            self.choice.set_result(option)


News: TypeAlias = schema.SessionNotification | PermissionQuestion | asyncio.Task[Any]


class AcpError(UserError):
    """The agent answered a request with an error."""

    def __init__(self, error: RequestError, agent: Agent) -> None:
        details = (
            error.data.get("details") or error.data.get("message") if isinstance(error.data, dict) else ""
        )
        words = f"{error}: {details}" if details else str(error)
        words = one_line(words.removeprefix("Internal error: "), 1000).rstrip(".")
        self.needs_login = error.code == RequestError.auth_required().code or bool(_ABOUT_A_KEY.search(words))
        self.is_unknown = error.code == RequestError.method_not_found("").code
        if self.needs_login:
            super().__init__(f"The agent needs a login: {words}. {how_to_sign_in(agent)}")
        else:
            super().__init__(f"The agent failed: {words}.")


def how_to_sign_in(agent: Agent) -> str:
    preset = preset_of(agent)
    way = f"Run `{preset.sign_in}` in a terminal" if preset else "Sign in with its own program"
    return f"{way}, then try again."


class AcpConnection:
    def __init__(self, process: Process, agent: Agent) -> None:
        self.news: asyncio.Queue[News] = asyncio.Queue()
        self.listening = False
        """Until it is, updates are dropped: those of a session that is being loaded are its history."""
        self._agent = agent
        self._lines = _Lines(process)
        self._connection = Connection(self._take, self._lines)

    @property
    def noise(self) -> str:
        """The first thing that it printed which is not a message."""
        return self._lines.noise

    async def ask(self, method: str, request: BaseModel, answer: type[M]) -> M:
        try:
            return answer.model_validate(await self._connection.send_request(method, _spelled(request)) or {})
        except RequestError as error:
            raise AcpError(error, self._agent) from None
        except ValidationError as error:
            raise UserError(f"The agent's answer to {method} makes no sense: {explain(error)}.") from None
        except ConnectionError:
            raise await self._lines.failure() from None

    async def tell(self, method: str, notice: BaseModel) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.send_notification(method, _spelled(notice))

    async def aclose(self) -> None:
        await self._connection.close()

    async def _take(self, method: str, params: JsonValue, is_notice: bool) -> JsonValue:
        if method == "session/update" and self.listening:
            with contextlib.suppress(ValidationError):  # The protocol keeps gaining kinds of update.
                self.news.put_nowait(schema.SessionNotification.model_validate(params))
        if is_notice:
            return None
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        request = schema.RequestPermissionRequest.model_validate(params)
        option = None
        if self.listening:
            self.news.put_nowait(
                question := PermissionQuestion(request, asyncio.get_running_loop().create_future())
            )
            option = await question.choice
        return {
            "outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
        }


class _Lines:
    """The SDK's own transport would hold a line of any length, and answer a banner with an error."""

    def __init__(self, process: Process) -> None:
        self.noise = ""
        self._process = process
        self._failure: UserError | None = None

    async def failure(self) -> UserError:
        return self._failure or await self._process.failure()

    async def send(self, message: dict[str, Any]) -> None:
        # If it has gone, the reader finds out why.
        with contextlib.suppress(ConnectionError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            await self._process.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        for _ in range(_MOST_NOISE):
            try:
                line = await self._process.read_line()
            except UserError as error:
                self._failure = error
                return None
            with contextlib.suppress(ValueError, RecursionError):
                message = json.loads(line)
                if _is_message(message):
                    return dict(message)
            self.noise = self.noise or one_line(line[:1000].decode(errors="replace"), 200)
        self._failure = UserError("The agent keeps printing lines that are not messages.")
        return None

    async def close(self) -> None:
        """The process is its host's to end."""


def _is_message(value: JsonValue) -> bool:
    return isinstance(value, dict) and "jsonrpc" in value and isinstance(value.get("error") or {}, dict)


def _spelled(model: BaseModel) -> JsonValue:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_unset=True)
