"""Servers that speak an API nearly as its maker does."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from longwatch.backends.contract import TooLong
from longwatch.core.errors import UserError
from tests.support.scripted_model_wire import Answer, Anthropic, OpenAiChat

CALLS = [("read", '{"path": "a"}'), ("read", '{"path": "b"}')]
ANSWER = Answer(1, "m", "Hi\u2028there", "", CALLS)


@pytest.fixture
def answered(rig):
    """The reply that comes of a server's sending this body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(server.body.encode()))

    async def answered(api, body):
        server.body = body
        rig.add("like", api=api, base_url=f"http://127.0.0.1:{server.server_port}")
        return await rig.reply("like/m")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield answered
        server.shutdown()


def stream(events):
    texts = (
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in events if each
    )
    return "".join(f"data: {text}\r\n\r\n" for text in texts)


def check(reply):
    assert reply.text == ANSWER.text
    assert [(call.name, json.loads(call.arguments)["path"]) for call in reply.calls] == [
        ("read", "a"),
        ("read", "b"),
    ]


async def test_a_stream_that_is_done_needs_no_finish_reason_and_no_distinct_indexes(answered):
    body = stream(OpenAiChat().stream(ANSWER))
    check(await answered("openai", body.replace('"finish_reason": "tool_calls"', '"finish_reason": null')))
    check(await answered("openai", body.replace('"index": 1', '"index": 0')))


async def test_an_anthropic_stream_needs_no_usage_and_no_event_names(answered):
    body = stream(Anthropic().stream(ANSWER))
    check(await answered("anthropic", body))
    check(await answered("anthropic", body.replace('"usage"', '"other"')))


async def test_a_chat_that_is_too_long_is_known_by_an_error_with_no_status(answered):
    words = "The number of tokens to keep from the initial prompt is greater than the context length."
    with pytest.raises(TooLong):
        await answered("openai", "event: error\n" + stream([{"error": {"message": words}}]))


async def test_a_whole_answer_in_place_of_a_stream_is_accepted(answered):
    calls = [{"id": text, "function": {"name": name, "arguments": text}} for name, text in CALLS]
    message = {"role": "assistant", "content": ANSWER.text, "tool_calls": calls}
    check(await answered("openai", json.dumps({"choices": [{"message": message}]}, indent=2)))
    blocks = [{"type": "text", "text": ANSWER.text}]
    blocks += [{"type": "tool_use", "id": path, "name": "read", "input": {"path": path}} for path in "ab"]
    check(await answered("anthropic", json.dumps({"id": "m", "model": "m", "content": blocks})))


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("openai", "<html>Sign in</html>"),
        ("openai", stream([{"choices": [{"delta": {"tool_calls": 7}}]}])),
        ("openai-responses", '{"hello": "world"}'),
    ],
)
async def test_an_answer_that_cannot_be_read_is_neither_a_refusal_nor_worth_a_retry(answered, api, body):
    with pytest.raises(UserError, match="could not be read") as caught:
        await answered(api, body)
    assert type(caught.value) is UserError
