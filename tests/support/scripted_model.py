"""A model server on loopback that speaks the four APIs and answers from a script."""

import asyncio
import contextlib
import json
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self

from tests.support.scripted_model_wire import (
    BEFORE_THE_END,
    Answer,
    Anthropic,
    Google,
    Json,
    OpenAiChat,
    OpenAiResponses,
    Wire,
)

APIS = ("openai", "openai-responses", "anthropic", "google")


@dataclass(frozen=True)
class Step:
    """The answer to one request."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    ending: Literal["", "hang", "drop", "unfinished"] = ""
    stop_reason: str = ""
    status: int = 0
    message: str = ""
    retry_after: float | str | None = None
    pause: float = 0.0
    """Seconds between the last of the reply's content and its end."""
    live: Iterable[str] = ()
    """More text, of which each piece is sent as it comes. Only over the OpenAI chat API."""


def say(text: str, reasoning: str | None = None) -> Step:
    return Step(text=text, reasoning=reasoning or "")


def call(tool_name: str, /, **arguments: object) -> Step:
    return raw_call(tool_name, json.dumps(arguments))


def shell(command: str) -> Step:
    return call("shell", command=command)


def raw_call(name: str, arguments_text: str) -> Step:
    return Step(calls=((name, arguments_text),))


def hang(text: str = "") -> Step:
    """Stream the text, then stay open until the client leaves or `release` is called."""
    return Step(text=text, ending="hang")


def fail(status: int, message: str, retry_after: float | str | None = None) -> Step:
    """An HTTP error or, `together` with some text, an error in the middle of the stream."""
    return Step(status=status, message=message, retry_after=retry_after)


def drop(text: str = "", *, cleanly: bool = False) -> Step:
    """Stream the text and cut the connection. `cleanly` ends the HTTP body properly, as a proxy may."""
    return Step(text=text, ending="unfinished" if cleanly else "drop")


def run_out(text: str = "") -> Step:
    """Stream the text and stop at the limit on output tokens."""
    return stop_with("length", text)


def stop_with(reason: str, text: str = "") -> Step:
    """Stream the text and end with the API's own stop reason."""
    return Step(text=text, stop_reason=reason)


def together(*steps: Step) -> Step:
    """One reply with the text and the calls of all the steps."""
    joined: dict[str, Any] = {}
    for step in steps:
        for name, value in ((field.name, getattr(step, field.name)) for field in fields(step)):
            if value:
                joined[name] = joined[name] + value if name in joined else value
    return Step(**joined)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    """By names in lower case."""
    body: Any


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        """The requests for a reply."""
        self.lookups: list[Request] = []
        """All other requests, such as those for the list of models."""
        self.names = ["scripted"]
        self.pages: dict[str, Json] = {}
        """Answers to lookups by path, which come before the usual ones."""
        self.key: str | None = None
        """Once set, a request without it gets a 401."""
        self.left = 0
        """How many clients went away during a hang."""
        self.respond: Callable[[Request], Step] | None = None
        """Once set, it answers the requests that the script has no step for."""
        self._steps: deque[Step] = deque()
        self._reached: set[int] = set()
        self._releases = threading.Semaphore(0)
        self._lock = threading.Lock()
        self._connections: set[socket.socket] = set()
        self._server = _Server(self)

    def __enter__(self) -> Self:
        self._server.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @property
    def base_url(self) -> str:
        return self.url_for("openai")

    def url_for(self, api: str) -> str:
        return f"http://127.0.0.1:{self._server.server_port}{'/v1' if api.startswith('openai') else ''}"

    def script(self, *steps: Step) -> None:
        self._steps.extend(steps)

    def release(self) -> None:
        """Let one hang finish: one that is open now, or else the next."""
        self._releases.release()

    async def reached(self, step: int, timeout: float = 90) -> None:
        """Wait until that request, counted from 1, has come and all that precedes its ending was sent."""
        deadline = time.monotonic() + timeout
        while step not in self._reached:
            assert time.monotonic() < deadline, f"the model got {len(self.requests)} of {step} requests"
            await asyncio.sleep(0.01)

    def _take(self, request: Request, refusal: Step | None) -> tuple[int, Step]:
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            if self.respond and not (refusal or self._steps):
                return number, self.respond(request)
            if refusal or not self._steps:
                return number, refusal or fail(400, f"The script has no step for request {number}.")
            return number, self._steps.popleft()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        if self.thread.is_alive():
            socket.create_connection(self.server_address).close()  # That wakes it.
            self.thread.join()
        self.server_close()

    def _serve(self) -> None:
        """`serve_forever` would poll."""
        while not self._stopped:
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.model = self.server.model
        self.model._connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.model._connections.discard(self.connection)

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self._look_up(self._read())

    def do_POST(self) -> None:
        request = self._read()
        wire: Wire
        if request.path == "/v1/chat/completions" and request.body:
            wire = OpenAiChat()
        elif request.path == "/v1/responses":
            wire = OpenAiResponses()
        elif request.path == "/v1/messages":
            wire = Anthropic()
        elif request.path.startswith("/v1beta/models/") and request.path.endswith(":streamGenerateContent"):
            wire = Google()
        else:
            self._look_up(request)
            return
        refusal = self._wrong_key(request)
        if not refusal and (fault := wire.fault(request.body)):
            refusal = fail(400, f"Invalid history: {fault}.")
        number, step = self.model._take(request, refusal)
        if step.status and not step.text:
            self._send(step.status, wire.error(step.status, step.message), step.retry_after)
            self.model._reached.add(number)
            return
        name = request.body.get("model") or request.path.rpartition("/")[2].partition(":")[0]
        answer = Answer(number, name, step.text, step.reasoning, [*step.calls], step.stop_reason, step.live)
        self._stream(wire, step, answer)

    def _read(self) -> Request:
        length = int(self.headers.get("content-length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.path.partition("?")[0], headers, json.loads(content or "null"))

    def _wrong_key(self, request: Request) -> Step | None:
        sent = [request.headers.get(name, "") for name in ("authorization", "x-api-key", "x-goog-api-key")]
        key = max(sent, key=len).removeprefix("Bearer ")
        return None if self.model.key in (None, key) else fail(401, f"Incorrect API key provided: {key}.")

    def _look_up(self, request: Request) -> None:
        self.model.lookups.append(request)
        wire: Wire = Anthropic() if "anthropic-version" in request.headers else OpenAiChat()
        if request.path in self.model.pages:
            self._send(200, self.model.pages[request.path])
        elif refusal := self._wrong_key(request):
            self._send(refusal.status, wire.error(refusal.status, refusal.message))
        elif request.path == "/v1/models":
            self._send(200, wire.listing(self.model.names))
        elif request.path == "/v1beta/models":
            self._send(200, Google().listing(self.model.names))
        else:
            self._send(404, wire.error(404, "Not found."))

    def _send(self, status: int, body: Json, retry_after: float | str | None = None) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, wire: Wire, step: Step, answer: Answer) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in wire.stream(answer):
            if event is not BEFORE_THE_END:
                self._send_event(event)
                continue
            self.model._reached.add(answer.number)
            time.sleep(step.pause)
            if step.ending == "drop" or (step.ending == "hang" and not self._wait_for_release()):
                raise ConnectionAbortedError
            if step.status:
                self._send_event(wire.error_event(step.status, step.message))
            if step.status or step.ending == "unfinished":
                break
        self.wfile.write(b"0\r\n\r\n")

    def _send_event(self, event: Json | str) -> None:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        content = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))

    def _wait_for_release(self) -> bool:
        # A client sends nothing while it reads a stream, so a readable socket is a closed one.
        while not select.select([self.connection], [], [], 0)[0]:
            if self.model._releases.acquire(timeout=0.02):
                return True
        self.model.left += 1
        return False
