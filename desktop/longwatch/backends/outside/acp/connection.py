"""The JSON-RPC connection to an agent's process. Its updates and questions arrive in one queue, in order."""

import asyncio
import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any, Final, TypeAlias, TypeVar

from acp import RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, JsonValue, ValidationError

from longwatch.backends.json_values import as_object
from longwatch.backends.outside.contract import Process
from longwatch.core.agent_presets import matching_preset
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.core.wording import one_line

M = TypeVar("M", bound=BaseModel)

_MOST_STRAY_LINES: Final = 1000
"""Lines in a row that are not messages. Programs do print a banner or a warning there."""
_ABOUT_A_KEY: Final = re.compile(
    r"(invalid|incorrect|missing).{1,3}api.?key|api.?key.{1,4}(invalid|not valid|missing|expired)"
    r"|unauthori[sz]ed|authentication",
    re.IGNORECASE,
)
"""Recognises a refused API key, which agents pass on like any other error."""


@dataclass(frozen=True)
class PermissionQuestion:
    request: schema.RequestPermissionRequest
    choice: asyncio.Future[str | None]

    def answer(self, option: str | None) -> None:
        """Choose an option, or cancel with None. Only the first answer counts."""
        if not self.choice.done():
            self.choice.set_result(option)


Incoming: TypeAlias = schema.SessionNotification | PermissionQuestion | asyncio.Task[Any]


class AcpError(UserError):
    """The agent answered a request with an error."""

    def __init__(self, error: RequestError, agent: Agent) -> None:
        details = as_object(error.data).get("details") or as_object(error.data).get("message")
        words = f"{error}: {details}" if details else str(error)
        words = one_line(words.removeprefix("Internal error: "), 1000).rstrip(".")
        self.needs_login = error.code == RequestError.auth_required().code or bool(_ABOUT_A_KEY.search(words))
        self.is_unknown = error.code == RequestError.method_not_found("").code
        if self.needs_login:
            super().__init__(f"The agent needs a login: {words}. {how_to_sign_in(agent)}")
        else:
            super().__init__(f"The agent failed: {words}.")


def how_to_sign_in(agent: Agent) -> str:
    preset = matching_preset(agent)
    way = f"Run `{preset.sign_in}` in a terminal" if preset else "Sign in with its own program"
    return f"{way}, then try again."


class AcpConnection:
    def __init__(self, process: Process, agent: Agent) -> None:
        self.incoming: asyncio.Queue[Incoming] = asyncio.Queue()
        self.listening = False
        """Updates are dropped until this is set: those of a session that is loading are its history."""
        self._agent = agent
        self._process = process
        self.transport = _LineTransport(process)
        self._rpc = Connection(self._handle_message, self.transport)

    async def request(self, method: str, request: BaseModel, answer: type[M]) -> M:
        try:
            return answer.model_validate(await self._rpc.send_request(method, _as_wire_json(request)) or {})
        except RequestError as error:
            raise AcpError(error, self._agent) from None
        except ValidationError as error:
            raise UserError(f"The agent's answer to {method} makes no sense: {explain(error)}.") from None
        except ConnectionError:
            raise self.transport.failure or await self._process.failure() from None

    async def notify(self, method: str, notice: BaseModel) -> None:
        with contextlib.suppress(ConnectionError):
            await self._rpc.send_notification(method, _as_wire_json(notice))

    async def aclose(self) -> None:
        await self._rpc.close()

    async def _handle_message(self, method: str, params: JsonValue, is_notice: bool) -> JsonValue:
        if method == "session/update" and self.listening:
            with contextlib.suppress(ValidationError):  # The protocol keeps gaining kinds of update.
                self.incoming.put_nowait(schema.SessionNotification.model_validate(params))
        if is_notice:
            return None
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        request = schema.RequestPermissionRequest.model_validate(params)
        option = None
        if self.listening:
            self.incoming.put_nowait(question := PermissionQuestion(request, asyncio.Future()))
            option = await question.choice
        return {
            "outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
        }


class _LineTransport:
    """JSON lines. The SDK's transport would hold a line of any length, and answer a banner with an error."""

    def __init__(self, process: Process) -> None:
        self.stray_output = ""
        """The first line that the agent printed which is not a message."""
        self._process = process
        self.failure: UserError | None = None

    async def send(self, message: dict[str, Any]) -> None:
        # If it has gone, the reader finds out why.
        with contextlib.suppress(ConnectionError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            await self._process.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        for _ in range(_MOST_STRAY_LINES):
            try:
                line = await self._process.read_line()
            except UserError as error:
                self.failure = error
                return None
            with contextlib.suppress(ValueError, RecursionError):
                message = as_object(json.loads(line))
                if "jsonrpc" in message and isinstance(message.get("error") or {}, dict):
                    return message
            self.stray_output = self.stray_output or one_line(line[:1000].decode(errors="replace"), 200)
        self.failure = UserError("The agent keeps printing lines that are not messages.")
        return None

    async def close(self) -> None:
        """Do nothing: the host ends the process."""


def _as_wire_json(model: BaseModel) -> JsonValue:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_unset=True)
