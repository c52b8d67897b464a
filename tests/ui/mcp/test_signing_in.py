import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
from PySide6.QtWidgets import QApplication

from longwatch.rpc.methods.mcp import ListServers
from tests.support.forms import answer_dialog, browser, shown_dialog
from tests.support.waiting import until
from tests.support.widgets import press, sees
from tests.support.window import words


class Club(BaseHTTPRequestHandler):
    """An MCP server for members, and its authorization server, which gives each of `verdicts` in turn."""

    def do_GET(self):
        origin, (_, _, path, query, _) = self.server.origin, urlsplit(self.path)
        if "oauth-protected-resource" in path:
            self.reply(200, {"resource": f"{origin}/mcp", "authorization_servers": [origin]})
        elif "oauth-authorization-server" in path:
            ends = {
                f"{end}_endpoint": f"{origin}/{end}" for end in ("authorization", "token", "registration")
            }
            ways = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            self.reply(200, {"issuer": origin, **ends, **ways})
        elif path == "/authorization":
            asked = dict(parse_qsl(query))
            verdict = urlencode({"state": asked["state"], **self.server.verdicts.pop(0)})
            self.reply(302, Location=f"{asked['redirect_uri']}?{verdict}")
        else:
            self.reply(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/registration":
            self.reply(201, json.loads(body) | {"client_id": "guest"})
        elif self.path == "/token":
            self.reply(200, {"access_token": "member-pass", "token_type": "Bearer"})
        elif self.headers["Authorization"] != "Bearer member-pass":
            self.reply(401, **{"WWW-Authenticate": "Bearer"})
        elif "id" not in (request := json.loads(body)):
            self.reply(202)
        else:
            about = {"name": "club", "version": "1"}
            hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": about}
            unknown = {"code": -32601, "message": "No such method"}
            outcome = {"result": hello} if request["method"] == "initialize" else {"error": unknown}
            self.reply(200, {"jsonrpc": "2.0", "id": request["id"], **outcome})

    def reply(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def club():
    with ThreadingHTTPServer(("127.0.0.1", 0), Club) as server:
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


async def test_the_status_bar_leads_to_a_sign_in_that_is_refused_then_given_then_ended(launch, app, club):
    club.verdicts = [{"error": "access_denied"}, {"code": "welcome"}]
    app.configure(f"[mcp.club]\nurl = '{club.origin}/mcp'")
    window = await launch()
    await window.click("1 MCP server · 1 needs sign-in")
    dialog = await window.dialog()

    async def sign_in():
        with browser() as opened:
            await press(dialog, "Sign in: club")
            await press(dialog, "Copy the address")
        assert "Waiting for you to sign in" in words(dialog)
        assert opened == [QApplication.clipboard().text()]
        await asyncio.to_thread(httpx2.get, opened[0], follow_redirects=True)
        await until(lambda: "Waiting" not in words(dialog))

    await sign_in()
    await sees(dialog, "Access was denied in the browser")
    await until(lambda: words(dialog).count("Access was denied") == 1)
    await sign_in()
    await sees(dialog, "Connected · HTTP 2025-11-25")

    await press(dialog, "Open club")
    await press(dialog, "Directly")
    await until(lambda: window.main.state.settings.config.mcp["club"].expose == "direct")
    await press(dialog, "Sign out")
    await sees(dialog, "Needs sign-in")


async def test_a_sign_in_waits_under_needs_you_until_it_is_given_there(app, club, launch):
    club.verdicts = [{"code": "welcome"}]
    window = await launch()
    app.configure(f"[mcp.club]\nurl = '{club.origin}/mcp'")
    await app.call(ListServers())
    card = await window.card("club · Needs you")
    assert (club.origin in words(card), shown_dialog()) == (True, None)
    await window.sees("1\N{NO-BREAK SPACE}waiting for you", window.frame.runs)
    await window.click("Review", card)
    with browser() as visited:
        await answer_dialog(window, "Sign in")
    async with httpx2.AsyncClient(follow_redirects=True) as client:
        await client.get(*visited)
    await until(lambda: [server.status for server in window.main.state.servers] == ["connected"])
    await until(lambda: "Needs you" not in words(window.frame.runs))
