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

from longwatch.backends.json_values import as_list, parse_object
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
    parse_todos,
)
from longwatch.backends.stop_reasons import classify_ending
from longwatch.core.errors import UserError
from longwatch.core.record import JsonObject, new_id
from longwatch.mcp.failures import first_leaf_error
from longwatch.mcp.results import ResultFile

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
    def __init__(self, spec: OutsideTurnSpec, host: DriverHost, process: Process) -> None:
        self._spec = spec
        self._host = host
        self._process = process
        self._parser = StreamParser(host)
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
        prompt: JsonObject = {"appendSystemPrompt": self._spec.instructions, "systemPromptSnapshot": False}
        self._send_control_request(_OPENING, {"subtype": "initialize", "hooks": hooks, **prompt})
        try:
            async with self._answering:
                result = await self._read_until_result()
                for request in self._requests.values():
                    request.cancel()
        except (asyncio.CancelledError, ExceptionGroup) as error:
            await self._interrupt()
            raise first_leaf_error(error) from None
        await self._wait_for_exit()
        self._raise_failure_or_mark_cut_off(result)

    async def _read_until_result(self) -> JsonObject:
        while True:
            match message := await self._read_message():
                case {"type": "result"}:
                    self._parser.report_final_usage(message)
                    if message.get("is_error") or not message.get("queued_turn_count"):
                        return message
                case {"type": "control_response", "response": {"response": {"text": str(summary)}}}:
                    self._parser.report_cost_summary(summary)
                case {"type": "control_response", "response": dict(response)}:
                    self._send_first_input(response)
                case {"type": "control_request", "request_id": str(key), "request": dict(request)}:
                    self._requests[key] = self._answering.create_task(self._answer_request(key, request))
                case {"type": "control_cancel_request", "request_id": str(key)} if key in self._requests:
                    self._requests.pop(key).cancel()
                case {"type": "system"}:
                    self._handle_system_message(message)
                case {"type": "stream_event", "event": dict(event)} if not message.get("parent_tool_use_id"):
                    self._parser.report_stream_event(event)
                    if event.get("type") == "message_stop":
                        self._request_cost()
                case {"type": "assistant", "error": str(error)}:
                    self._advice = f" {SIGN_IN}" if error == "authentication_failed" else ""
                case {"type": "assistant", "message": {"id": str(said), "content": list(blocks)}}:
                    for block in blocks:
                        self._route_assistant_block(said, block, is_own=not message.get("parent_tool_use_id"))
                case {"type": "user", "message": {"content": list(blocks)}}:
                    for block in blocks:
                        await self._report_tool_result(block)

    def _send_first_input(self, response: JsonObject) -> None:
        """Send the turn's input, but only once Claude Code has accepted the hooks."""
        if response.get("request_id") == _OPENING:
            if response.get("subtype") != "success":
                raise UserError(f"Claude Code refused to start: {response.get('error')}. Try updating it.")
            self._request_cost()
            self._send_user_message(self._host.first_input(resumed=self._spec.token is not None))

    def _request_cost(self) -> None:
        """Ask for the cost so far, which is otherwise told only at a turn's end, and lost in a crash.

        `get_usage` has it as a number, but also reads the account's rate limits.
        """
        self._send_control_request(new_id(), {"subtype": "get_session_cost"})

    def _handle_system_message(self, message: JsonObject) -> None:
        match message:
            case {"subtype": "init", "session_id": str(token)}:
                self._has_begun = True
                self._host.save_session_id(token)
            case {"subtype": "api_retry", "error": "authentication_failed", "attempt": int(nth)} if nth > 1:
                raise UserError(f"Claude Code's key or login was refused. {SIGN_IN}")
            case {"subtype": "api_retry", "attempt": attempt, "error": error}:
                self._host.warn(f"Claude Code's request failed ({error}). It tries again: retry {attempt}.")

    def _route_assistant_block(self, message: str, block: JsonValue, *, is_own: bool) -> None:
        match block:
            case {"type": "tool_use", "name": "TodoWrite", "input": {"todos": list(todos)}} if is_own:
                self._host.set_plan(parse_todos(todos))
            case {"type": "tool_use", "id": str(use), "name": str(name), "input": dict(given)}:
                if not tools.skips_gate(name, given):
                    self._unasked[use] = name, given
            case _ if is_own:
                self._parser.report_unstreamed_block(message, block)

    async def _report_tool_result(self, block: JsonValue) -> None:
        if not (isinstance(block, dict) and isinstance(use := block.get("tool_use_id"), str)):
            return
        # A call with bad arguments fails before any hook runs, so it has not been announced yet.
        if (unasked := self._unasked.pop(use, None)) and use not in self._asked:
            self._host.announce_call(await asyncio.to_thread(tools.as_call, use, *unasked, self._spec.folder))
        self._allowed.pop(use, None)
        await self._host.report_result(use, _parse_tool_result(block))

    async def _answer_request(self, request_id: str, request: JsonObject) -> None:
        answer: JsonObject = {"subtype": "success", "request_id": request_id}
        match request:
            case {"callback_id": "PreToolUse", "input": dict(asked)} if tools.reads_own_output(asked):
                self._asked.add(use := str(asked.get("tool_use_id")))
                self._allowed[use] = asked.get("tool_input")
                answer["response"] = {}
            case {
                "callback_id": "PreToolUse",
                "input": {"tool_use_id": str(use), "tool_name": str(name), "tool_input": dict(given)},
            }:
                answer["response"] = {"hookSpecificOutput": await self._hook_decision(use, name, given)}
            case {"callback_id": "PostToolBatch", "input": dict(step)}:
                self._request_cost()
                if not step.get("agent_id") and (said := await self._host.take_steering()):
                    self._send_user_message(said)
                answer["response"] = {}
            case {
                "subtype": "can_use_tool",
                "tool_use_id": str(use),
                "tool_name": str(name),
                "input": dict(given),
            }:
                try:
                    allowed = await self._ask_gate(use, name, given)
                    answer["response"] = {"behavior": "allow", "updatedInput": allowed}
                except CallRefused as refusal:
                    answer["response"] = {"behavior": "deny", "message": str(refusal)}
            case {"callback_id": "PreToolUse"}:
                raise UserError("Claude Code asked about a call in a way that Longwatch does not know.")
            case _:
                answer |= {"subtype": "error", "error": "Longwatch does not offer that."}
        self._send({"type": "control_response", "response": answer})
        self._requests.pop(request_id, None)

    async def _hook_decision(self, use: str, name: str, given: JsonObject) -> JsonObject:
        ruling: JsonObject = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        try:
            allowed = await self._ask_gate(use, name, given)
        except CallRefused as refusal:
            return ruling | {"permissionDecision": "deny", "permissionDecisionReason": str(refusal)}
        return ruling if allowed == given else ruling | {"updatedInput": allowed}

    async def _ask_gate(self, use: str, name: str, given: JsonObject) -> JsonObject:
        """Return the input that a call may run with. An `ask` rule repeats what the hook has allowed."""
        if tools.skips_gate(name, given) or self._allowed.get(use) == given:
            return given
        self._asked.add(use)
        call = await asyncio.to_thread(tools.as_call, use, name, given, self._spec.folder)
        arguments = await self._host.permit_call(call)
        is_same = all(call.arguments.get(key) == arguments.get(key) for key in {*call.arguments, *arguments})
        allowed = given if is_same else tools.to_claude_input(name, arguments, self._spec.folder)
        self._allowed[use] = allowed
        return allowed

    def _raise_failure_or_mark_cut_off(self, result: JsonObject) -> None:
        subtype, reason = str(result.get("subtype")), str(result.get("stop_reason") or "end_turn")
        if subtype == "error_max_budget_usd" and result.get("stop_reason") == "end_turn":
            return
        if not (result.get("is_error") or subtype.startswith("error")):
            if (ending := classify_ending(reason)) == "aborted":
                raise UserError(f"Claude Code stopped before it had finished. It said: {reason}.")
            if ending != "finished":
                self._host.mark_cut_off(ending, reason)
            return
        errors = as_list(result.get("errors"))
        cause = " ".join(map(str, errors)) if errors else result.get("result")
        if self._spec.token and not self._has_begun:
            raise StaleSession(str(cause))
        # /login works only in Claude Code's own terminal interface.
        words = str(cause or subtype).replace(" · Please run /login", "").rstrip(".")
        raise UserError(f"Claude Code failed: {words}.{self._advice}")

    async def _interrupt(self) -> None:
        """Interrupt the turn and read its result, which alone has the exact cost."""
        if self._has_begun:
            self._send_control_request(new_id(), {"subtype": "interrupt"})
            with contextlib.suppress(TimeoutError, UserError):
                async with asyncio.timeout(_INTERRUPT_SECONDS):
                    while (message := await self._read_message()).get("type") != "result":
                        pass
                    self._parser.report_final_usage(message)
                    await self._wait_for_exit()

    async def _wait_for_exit(self) -> None:
        """Close the input and wait briefly, since Claude Code saves its session as it exits."""
        self._process.stdin.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LEAVING_SECONDS):
                await self._process.stdout.read()

    async def _read_message(self) -> JsonObject:
        """Read one message, or {} for a stray line, such as a wrapper script prints."""
        return parse_object(await self._process.read_line()) or {}

    def _send_user_message(self, said: AgentInput) -> None:
        content: list[JsonValue] = [{"type": "text", "text": said.text}] if said.text.strip() else []
        for image in said.images:
            data = base64.b64encode(image.data).decode()
            source: JsonObject = {"type": "base64", "media_type": image.media_type, "data": data}
            content.append({"type": "image", "source": source})
        # Without `client_composed` it would run a leading /word, and read each @path past the gate.
        self._send({"type": "user", "client_composed": True, "message": {"role": "user", "content": content}})

    def _send_control_request(self, request_id: str, request: JsonObject) -> None:
        self._send({"type": "control_request", "request_id": request_id, "request": request})

    def _send(self, message: JsonObject) -> None:
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")


def _parse_tool_result(result: JsonObject) -> OutsideCallResult:
    content = result.get("content")
    texts, images = [content] if isinstance(content, str) else [], []
    for block in as_list(content):
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "image", "source": {"media_type": str(media_type), "data": str(data)}}:
                images.append(ResultFile(base64.b64decode(data), media_type))
    return OutsideCallResult("\n".join(texts), failed=bool(result.get("is_error")), images=images)
