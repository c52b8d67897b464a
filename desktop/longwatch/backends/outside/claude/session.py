"""One turn's exchange with a running Claude Code.

It asks for permission only where its own settings say so. A PreToolUse hook is called for every call, a
subagent's too, so that is where the gate stands.
"""

import asyncio
import base64
import contextlib
import json
from typing import Final

from pydantic import JsonValue

from longwatch.backends.outside.claude import tools
from longwatch.backends.outside.claude.stream_parser import StreamParser
from longwatch.backends.outside.contract import (
    AgentInput,
    CallRefused,
    DriverHost,
    OutsideCallResult,
    OutsideTurnSpec,
    Process,
    StaleSession,
    plan_in,
)
from longwatch.backends.stop_reasons import ending_of
from longwatch.core.errors import UserError
from longwatch.core.record import JsonObject, new_id
from longwatch.mcp.failures import innermost
from longwatch.mcp.results import FileContent

SIGN_IN: Final = (
    "Run `claude` in a terminal and sign in there, or give it an ANTHROPIC_API_KEY under Agents in Settings."
)
LONGEST_WAIT_SECONDS: Final = 24 * 24 * 3600
"""About the most that JavaScript's timers hold."""

_HOOKS: Final = ("PreToolUse", "PostToolBatch")
_OPENING: Final = "opening"
_LEAVING_SECONDS: Final = 5
_INTERRUPT_SECONDS: Final = 1


class ClaudeSession:
    def __init__(self, brief: OutsideTurnSpec, host: DriverHost, process: Process) -> None:
        self._brief = brief
        self._host = host
        self._process = process
        self._narration = StreamParser(host)
        self._answering = asyncio.TaskGroup()
        self._requests: dict[str, asyncio.Task[None]] = {}
        self._unasked: dict[str, tuple[str, JsonObject]] = {}
        self._asked: set[str] = set()
        self._allowed: dict[str, JsonValue] = {}
        self._has_begun = False
        self._advice = ""

    async def run(self) -> None:
        hooks: JsonObject = {
            name: [{"hookCallbackIds": [name], "timeout": LONGEST_WAIT_SECONDS}] for name in _HOOKS
        }
        # With a snapshot, a resumed session would keep the role and the instructions that it began with.
        prompt: JsonObject = {"appendSystemPrompt": self._brief.instructions, "systemPromptSnapshot": False}
        self._request(_OPENING, {"subtype": "initialize", "hooks": hooks, **prompt})
        try:
            async with self._answering:
                result = await self._listen()
                for request in self._requests.values():
                    request.cancel()
        except (asyncio.CancelledError, ExceptionGroup) as error:
            await self._interrupt()
            raise innermost(error) from None
        await self._let_leave()
        self._check(result)

    async def _listen(self) -> JsonObject:
        while True:
            match message := await self._read():
                case {"type": "result"}:
                    self._narration.take_result(message)
                    if message.get("is_error") or not message.get("queued_turn_count"):
                        return message
                case {"type": "control_response", "response": {"response": {"text": str(summary)}}}:
                    self._narration.take_cost(summary)
                case {"type": "control_response", "response": dict(response)}:
                    self._begin(response)
                case {"type": "control_request", "request_id": str(number), "request": dict(request)}:
                    self._requests[number] = self._answering.create_task(self._answer(number, request))
                case {"type": "control_cancel_request", "request_id": str(number)} if (
                    number in self._requests
                ):
                    self._requests.pop(number).cancel()
                case {"type": "system"}:
                    self._take_news(message)
                case {"type": "stream_event", "event": dict(event)} if not message.get("parent_tool_use_id"):
                    self._narration.take_piece(event)
                    if event.get("type") == "message_stop":
                        self._ask_cost()
                case {"type": "assistant", "error": str(error)}:
                    self._advice = f" {SIGN_IN}" if error == "authentication_failed" else ""
                case {"type": "assistant", "message": {"id": str(said), "content": list(blocks)}}:
                    for block in blocks:
                        self._take_block(said, block, is_own=not message.get("parent_tool_use_id"))
                case {"type": "user", "message": {"content": list(blocks)}}:
                    for block in blocks:
                        await self._take_result(block)

    def _begin(self, response: JsonObject) -> None:
        """Not a word is said before it has taken the hooks."""
        if response.get("request_id") == _OPENING:
            if response.get("subtype") != "success":
                raise UserError(f"Claude Code refused to start: {response.get('error')}. Try updating it.")
            self._ask_cost()
            self._say(self._host.opening(resumed=self._brief.token is not None))

    def _ask_cost(self) -> None:
        """Unasked, it tells that only at the end of a turn, and forgets it in a crash.

        `get_usage` has it as a number, but also reads the account's rate limits.
        """
        self._request(new_id(), {"subtype": "get_session_cost"})

    def _take_news(self, message: JsonObject) -> None:
        match message:
            case {"subtype": "init", "session_id": str(token)}:
                self._has_begun = True
                self._host.remember(token)
            case {"subtype": "api_retry", "error": "authentication_failed", "attempt": int(attempt)} if (
                attempt > 1
            ):
                raise UserError(f"Claude Code's key or login was refused. {SIGN_IN}")
            case {"subtype": "api_retry", "attempt": attempt, "error": error}:
                self._host.warn(f"Claude Code's request failed ({error}). It tries again: retry {attempt}.")

    def _take_block(self, message: str, block: JsonValue, *, is_own: bool) -> None:
        match block:
            case {"type": "tool_use", "name": "TodoWrite", "input": {"todos": list(todos)}} if is_own:
                self._host.plan(plan_in(todos))
            case {"type": "tool_use", "id": str(use), "name": str(name), "input": dict(given)}:
                if not tools.is_free(name, given):
                    self._unasked[use] = name, given
            case _ if is_own:
                self._narration.take_whole(message, block)

    async def _take_result(self, block: JsonValue) -> None:
        if not (isinstance(block, dict) and isinstance(use := block.get("tool_use_id"), str)):
            return
        # One with bad arguments fails before any hook.
        if (unasked := self._unasked.pop(use, None)) and use not in self._asked:
            self._host.announce(await asyncio.to_thread(tools.as_call, use, *unasked, self._brief.folder))
        self._allowed.pop(use, None)
        await self._host.report(use, _outcome(block))

    async def _answer(self, number: str, request: JsonObject) -> None:
        answer: JsonObject = {"subtype": "success", "request_id": number}
        match request:
            case {"callback_id": "PreToolUse", "input": dict(asked)} if tools.reads_own_output(asked):
                self._asked.add(use := str(asked.get("tool_use_id")))
                self._allowed[use] = asked.get("tool_input")
                answer["response"] = {}
            case {
                "callback_id": "PreToolUse",
                "input": {"tool_use_id": str(use), "tool_name": str(name), "tool_input": dict(given)},
            }:
                answer["response"] = {"hookSpecificOutput": await self._rule_on(use, name, given)}
            case {"callback_id": "PostToolBatch", "input": dict(step)}:
                self._ask_cost()
                if not step.get("agent_id") and (said := await self._host.steering()):
                    self._say(said)
                answer["response"] = {}
            case {
                "subtype": "can_use_tool",
                "tool_use_id": str(use),
                "tool_name": str(name),
                "input": dict(given),
            }:
                try:
                    answer["response"] = {
                        "behavior": "allow",
                        "updatedInput": await self._permit(use, name, given),
                    }
                except CallRefused as refusal:
                    answer["response"] = {"behavior": "deny", "message": str(refusal)}
            case {"callback_id": "PreToolUse"}:
                raise UserError("Claude Code asked about a call in a way that Longwatch does not know.")
            case _:
                answer |= {"subtype": "error", "error": "Longwatch does not offer that."}
        self._send({"type": "control_response", "response": answer})
        self._requests.pop(number, None)

    async def _rule_on(self, use: str, name: str, given: JsonObject) -> JsonObject:
        ruling: JsonObject = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        try:
            allowed = await self._permit(use, name, given)
        except CallRefused as refusal:
            return ruling | {"permissionDecision": "deny", "permissionDecisionReason": str(refusal)}
        return ruling if allowed == given else ruling | {"updatedInput": allowed}

    async def _permit(self, use: str, name: str, given: JsonObject) -> JsonObject:
        """An `ask` rule has it ask again about what the hook has allowed."""
        if tools.is_free(name, given) or self._allowed.get(use) == given:
            return given
        self._asked.add(use)
        call = await asyncio.to_thread(tools.as_call, use, name, given, self._brief.folder)
        arguments = await self._host.permit(call)
        is_same = all(call.arguments.get(key) == arguments.get(key) for key in {*call.arguments, *arguments})
        allowed = given if is_same else tools.as_input(name, arguments, self._brief.folder)
        self._allowed[use] = allowed
        return allowed

    def _check(self, result: JsonObject) -> None:
        subtype, reason = str(result.get("subtype")), str(result.get("stop_reason") or "end_turn")
        if subtype == "error_max_budget_usd" and result.get("stop_reason") == "end_turn":
            return
        if not (result.get("is_error") or subtype.startswith("error")):
            if (ending := ending_of(reason)) == "aborted":
                raise UserError(f"Claude Code stopped before it had finished. It said: {reason}.")
            if ending != "finished":
                self._host.cut_off(ending, reason)
            return
        errors = result.get("errors")
        cause = " ".join(map(str, errors)) if isinstance(errors, list) and errors else result.get("result")
        if self._brief.token and not self._has_begun:
            raise StaleSession(str(cause))
        # That is a command of its own screen.
        words = str(cause or subtype).replace(" · Please run /login", "").rstrip(".")
        raise UserError(f"Claude Code failed: {words}.{self._advice}")

    async def _interrupt(self) -> None:
        """It says exactly what a turn cost only at the end of it."""
        if self._has_begun:
            self._request(new_id(), {"subtype": "interrupt"})
            with contextlib.suppress(TimeoutError, UserError):
                async with asyncio.timeout(_INTERRUPT_SECONDS):
                    while (message := await self._read()).get("type") != "result":
                        pass
                    self._narration.take_result(message)
                    await self._let_leave()

    async def _let_leave(self) -> None:
        """It saves its session on the way out."""
        self._process.stdin.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LEAVING_SECONDS):
                await self._process.stdout.read()

    async def _read(self) -> JsonObject:
        """A wrapper script may print lines of its own."""
        line = await self._process.read_line()
        try:
            message = json.loads(line)
        except ValueError:
            return {}
        return message if isinstance(message, dict) else {}

    def _say(self, said: AgentInput) -> None:
        content: list[JsonValue] = [{"type": "text", "text": said.text}] if said.text.strip() else []
        for image in said.images:
            data = base64.b64encode(image.data).decode()
            content.append(
                {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": data}}
            )
        # Without `client_composed` it would run a leading /word, and read each @path past the gate.
        self._send({"type": "user", "client_composed": True, "message": {"role": "user", "content": content}})

    def _request(self, number: str, request: JsonObject) -> None:
        self._send({"type": "control_request", "request_id": number, "request": request})

    def _send(self, message: JsonObject) -> None:
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")


def _outcome(result: JsonObject) -> OutsideCallResult:
    content = result.get("content")
    texts, images = [content] if isinstance(content, str) else [], []
    for block in content if isinstance(content, list) else ():
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "image", "source": {"media_type": str(media_type), "data": str(data)}}:
                images.append(FileContent(base64.b64decode(data), media_type))
    return OutsideCallResult("\n".join(texts), failed=bool(result.get("is_error")), images=images)
