"""Servers that have an address: both transports, and all that can go wrong on the way."""

import asyncio
import datetime
import socket
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from longwatch.core.errors import UserError
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.mcp import CallServerTool, ListServers, SetSecret
from tests.mcp.web_server import WebServer
from tests.support.scripted_model import call, say
from tests.support.waiting import until

both_transports = pytest.mark.parametrize("path", ["/mcp", "/events"])


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


async def use(app, tool, server="web", **arguments):
    return (await app.call(CallServerTool(server=server, tool=tool, args=arguments, most_bytes=200))).text


def self_signed(folder):
    key, name, now = (
        Ed25519PrivateKey.generate(),
        x509.Name.from_rfc4514_string("CN=web"),
        datetime.datetime.now(datetime.UTC),
    )
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    pem = serialization.Encoding.PEM
    (file := folder / "web.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + certificate.sign(key, None).public_bytes(pem)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


async def test_either_transport_is_found_and_gets_the_headers(warm, web):
    headers = "headers = { X-Team = 'tea', Authorization = 'Bearer ${secret:WEB}' }"
    warm.configure(
        web.config("new", "/mcp", headers)
        + web.config("old", "/events", headers)
        + web.config("slash", "/mcp/")
    )
    await warm.call(SetSecret(name="WEB", value="open"))
    states = await warm.call(ListServers(settled=True))
    assert [(state.error, state.transport) for state in states] == [
        (None, "http"),
        (None, "sse"),
        (None, "http"),
    ]
    for server in ("new", "old"):
        assert await use(warm, "echo", server, header="X-Team") == "tea"
        assert await use(warm, "echo", server, header="Authorization") == "Bearer open"


async def test_each_failure_names_its_cause_and_its_fix(warm, web, tmp_path):
    with socket.socket() as unused, WebServer(tls=self_signed(tmp_path)) as untrusted:
        unused.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{unused.getsockname()[1]}"
        expected = {
            f"http://{nobody}/mcp": (f"Nothing answers at {nobody}.", "that the server is running"),
            f"{web.url}/wrong": ("The server answered with HTTP 404 Not Found.", "Check its url"),
            f"{web.url}/page": ("The server answered with a web page", "Check its url"),
            f"{web.url}/broken": ("HTTP 500 Internal Server Error.", "Try again"),
            f"{web.url}/moved": (
                f"redirects to http://localhost:{web.server_port}/mcp.",
                "make that its url",
            ),
            f"{untrusted.url}/mcp": ("is not trusted: self", "SSL_CERT_FILE"),
            f"https://127.0.0.1:{web.server_port}/mcp": ("No secure connection", "http://"),
        }
        cases = [(url, transport) for url in expected for transport in ("auto", "sse")]
        warm.configure(
            "".join(f"[mcp.s{n}]\nurl = '{url}'\ntransport = '{way}'\n" for n, (url, way) in enumerate(cases))
        )
        states = await warm.call(ListServers(settled=True))
    unexplained = [
        (url, transport, state.error, state.fix)
        for (url, transport), state in zip(cases, states, strict=True)
        if not (expected[url][0] in state.error and expected[url][1] in state.fix)
    ]
    assert unexplained == []


@both_transports
@pytest.mark.parametrize("header", ["Authorization", "X-Api-Key"])
async def test_a_rejected_token_explains_itself_and_asks_for_no_sign_in(warm, web, path, header):
    warm.configure(web.config(path=path, extra=f"headers.{header} = 'stale'"))
    assert await use(warm, "echo") == "done"
    web.admits = lambda request: request.reply(401)
    with pytest.raises(UserError, match=r"HTTP 401 Unauthorized\. Check the token in its headers"):
        await use(warm, "echo")

    warm.configure(web.config("again", path, f"headers.{header} = 'stale'"))
    [state] = await warm.call(ListServers(settled=True))
    assert "HTTP 401 Unauthorized. Check the token in its headers" in state.remark
    assert await warm.call(ListPrompts()) == ()


@both_transports
async def test_a_call_reaches_a_server_that_has_forgotten_us_exactly_once(warm, path):
    with WebServer() as first:
        warm.configure(first.config(path=path))
        assert await use(warm, "echo") == "done"
        first.sessions = {}
        assert await use(warm, "write") == "done"
        assert first.calls == ["echo", "write"]
    with WebServer(first.server_port) as second:
        second.to_strangers = 400
        if path == "/events":  # A call that is under way as the old stream ends is rightly unknown.
            await until(lambda: second.sessions)
        assert await use(warm, "write") == "done"
        assert second.calls == ["write"]


async def test_a_call_that_found_the_server_down_is_sent_once_it_is_up(warm):
    with WebServer() as first:
        warm.configure(first.config())
        await use(warm, "echo")
    calling = asyncio.create_task(use(warm, "write"))

    async def is_connecting():
        return (await warm.call(ListServers()))[0].status == "connecting"

    await until(is_connecting)
    with WebServer(first.server_port) as second:
        assert (await calling, second.calls) == ("done", ["write"])


@both_transports
async def test_a_call_that_is_cut_off_has_an_unknown_outcome_and_is_not_sent_again(warm, web, path):
    warm.configure(web.config(path=path))
    for tool, cause in {"cut": "went away", "drop": "went away", "gateway": "HTTP 502"}.items():
        with pytest.raises(UserError, match=f"{cause}.*outcome unknown"):
            await use(warm, tool)
        assert await use(warm, "echo") == "done"
    assert web.calls == ["cut", "echo", "drop", "echo", "gateway", "echo"]


async def test_a_refused_answer_to_a_question_does_not_make_its_call_go_again(warm, web):
    warm.configure(web.config(extra="call_timeout = 0.5"))
    web.may_ask["Who?"].set()
    calling = asyncio.create_task(use(warm, "ask", question="Who?"))
    await warm.prompt()
    web.sessions = {}
    await warm.answer({"name": "Ada"})
    with pytest.raises(UserError, match="outcome unknown"):
        await calling
    assert web.calls == ["ask"]


async def test_an_answer_of_50_mb_arrives(warm, web):
    warm.configure(web.config())
    assert (await use(warm, "flood")).endswith("[49,999,800 more characters left out.]")


async def test_an_old_servers_question_goes_to_the_run_that_it_is_for(warm, web, model):
    warm.configure(web.config())
    runs = {}
    for question in ("first", "second"):
        model.script(call("mcp_call", server="web", tool="ask", args={"question": question}))
        runs[question] = await warm.send("go", mode="all")
        await until(lambda: len(web.calls) == len(runs))
    model.script(say("Done."), say("Done."))
    for question, run in runs.items():
        web.may_ask[question].set()
        assert (await warm.answer({"name": f"for the {question}"})).run == run.id
        assert [result.text for result in await warm.results(await warm.wait(run))] == [f"for the {question}"]


async def test_a_plain_server_leaves_no_secrets_and_a_frozen_one_does_not_hold_up_a_stop(app, web):
    patient = "connect_timeout = 3600\ncall_timeout = 3600"
    servers = web.config("new", extra=patient) + web.config("old", "/events", patient)
    app.configure(servers)
    calls = [asyncio.create_task(use(app, "hang", server)) for server in ("new", "old")]
    await until(lambda: len(web.calls) == 2)
    web.frozen = True
    app.configure(servers + web.config("late", extra=patient))
    assert (await app.call(ListServers()))[2].status == "connecting"

    await app.close()  # It gives up long before any of those limits.
    assert all(isinstance(each, UserError) for each in await asyncio.gather(*calls, return_exceptions=True))
    assert not app.paths.key_file.exists()  # The keyring is used only for what that file names.
    assert not list(app.paths.data.rglob("oauth*"))
