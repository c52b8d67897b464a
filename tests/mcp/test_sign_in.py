"""OAuth: the prompt, the browser, and the life of the tokens."""

import asyncio
import os
import socket
import sys

import httpx2
import pytest

from longwatch.core.errors import UserError
from longwatch.rpc.methods.inbox import ListPrompts
from longwatch.rpc.methods.mcp import CallServerTool, ListServers, RestartServer, SignIn, SignOut
from longwatch.rpc.methods.models import UnlockKeyring
from tests.cli.test_commands import start
from tests.mcp.guarded_server import GuardedServer
from tests.support.lockable_keyring import LockableKeyring
from tests.support.scripted_model import call, say
from tests.support.waiting import until


@pytest.fixture
def web():
    with GuardedServer() as server:
        yield server


async def browse(address):
    async with httpx2.AsyncClient(follow_redirects=True, verify=False) as browser:
        return (await browser.get(address)).text


async def sign_in(app):
    """By the open prompt, which is returned."""
    prompt = await app.answer("yes")
    assert "You are signed in" in await browse(prompt.url_to_open)
    return prompt


async def state_of(app):
    return (await app.call(ListServers(settled=True)))[0]


async def add(app, config):
    app.configure(config)
    assert (await state_of(app)).problem == "needs_sign_in"


async def use(app, tool="echo", **arguments):
    return (await app.call(CallServerTool(server="web", tool=tool, args=arguments))).text


@pytest.mark.parametrize("path", ["/mcp", "/events"])
async def test_a_sign_in_is_a_prompt_at_connect_and_in_the_run_that_needs_one(warm, web, model, path):
    await add(warm, web.config(path=path))
    prompt = await sign_in(warm)
    assert (prompt.run, prompt.title) == (None, "web needs you to sign in.")
    assert prompt.detail.endswith(web.url + path)
    state = await state_of(warm)
    assert (state.status, state.signed_in) == ("connected", True)

    web.access.clear()
    web.refresh.clear()
    model.script(
        *(call("mcp_call", server="web", tool=tool) for tool in ("echo", "write", "write")), say("Done.")
    )
    run = await warm.send("go", mode="all")
    prompt = await sign_in(warm)
    assert (prompt.run, prompt.title) == (run.id, "web needs you to sign in.")
    await warm.answer("no")
    prompt = await sign_in(warm)
    assert (prompt.run, prompt.title) == (run.id, "web needs more access. Sign in again?")

    echoed, declined, written = await warm.results(await warm.wait(run))
    assert (echoed.text, declined.status, written.text) == ("done", "error", "done")
    assert "the user did not give one" in declined.text
    assert web.calls == ["echo", "write"]
    assert web.grants == ["authorization_code", "refresh_token", "authorization_code", "authorization_code"]
    assert [*web.access.values()][-1] == ["read", "write"]


async def test_tokens_are_refreshed_once_for_many_calls_on_a_401_and_before_they_expire(warm, web):
    await add(warm, web.config())
    await sign_in(warm)
    await use(warm)
    web.access.clear()
    assert await asyncio.gather(*(use(warm) for _ in range(12))) == ["done"] * 12
    assert (web.grants, len(web.calls)) == (["authorization_code", "refresh_token"], 13)

    web.access.clear()
    web.lifetime = 1
    with pytest.raises(UserError, match="outcome unknown"):  # Its first try was refused, but not its second.
        await use(warm, "drop")
    web.lifetime, refused = 3600, web.refused

    async def has_refreshed_again():
        return await use(warm) and len(web.grants) > 3

    await until(has_refreshed_again)
    assert (web.grants[1:], web.refused) == (["refresh_token"] * 3, refused)


async def test_the_command_line_signs_in_and_out_and_tokens_outlive_a_crash_encrypted(app, web, model):
    app.configure(web.config())
    await app.prompt()
    browser = app.folder / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])")
    browser.chmod(0o755)
    os.environ["BROWSER"] = str(browser)
    await app.call(SignOut(name="web"))
    assert (await app.cli("mcp", "sign-in", "web")).out == "web is connected, with 8 tools.\n"
    assert await app.call(ListPrompts()) == ()

    await app.kill()
    assert await use(app, header="Authorization") == f"Bearer {web.issued[0]}"
    web.access.clear()
    model.script(call("mcp_call", server="web", tool="echo"), say("Done."))
    assert (await app.ask("go", mode="all")).result == "Done."
    assert web.grants == ["authorization_code", "refresh_token"]
    files = [file for file in app.folder.parent.rglob("*") if file.is_file()]
    assert [file for file in files if any(token.encode() in file.read_bytes() for token in web.issued)] == []

    assert (await app.cli("mcp", "sign-out", "web")).err == "Signed out of web.\n"
    assert ((await state_of(app)).problem, web.refresh) == ("needs_sign_in", {})
    assert not list(app.paths.data.rglob("oauth*"))


async def test_a_sign_in_outlasts_a_time_when_the_keyring_was_locked(app, web):
    ring = LockableKeyring.install(app)
    await add(app, web.config())
    await sign_in(app)
    assert await use(app) == "done"

    await app.close()
    ring.lock()
    await app.call(RestartServer(name="web"))
    assert ((await state_of(app)).problem, ring.dialogs) == ("keyring_locked", 1)
    ring.unlock()
    await app.call(UnlockKeyring())
    assert await use(app) == "done"


async def test_with_no_display_the_command_line_starts_no_text_browser(warm, web, tmp_path):
    await add(warm, web.config())
    (browser := tmp_path / "bin" / "www-browser").parent.mkdir()
    browser.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    browser.chmod(0o700)
    os.environ.update(TERM="xterm", PATH=f"{browser.parent}{os.pathsep}{os.environ['PATH']}")
    signing_in = await start(warm, "mcp", "sign-in", "web")
    await browse((await signing_in.stderr.readline()).split()[-1].decode())
    assert (await signing_in.communicate())[0] == b"web is connected, with 8 tools.\n"
    assert not (tmp_path / "started").exists()


async def test_a_denial_is_explained_and_a_later_sign_in_lasts(warm, web):
    await add(warm, web.config())
    web.denies = True
    address = (await warm.answer("yes")).url_to_open
    assert "Access was denied in the browser." in await browse(address)
    state = await state_of(warm)
    assert (state.error, state.problem) == (
        "The sign-in failed. Access was denied in the browser.",
        "needs_sign_in",
    )

    await warm.call(SignOut(name="web"))
    web.denies = False
    address = await warm.call(SignIn(name="web"))
    assert "failed" in await browse(f"{address}/callback?state=stale&code=1")
    assert "You are signed in" in await browse(address)
    assert await use(warm) == "done"
    await warm.call(RestartServer(name="web"))
    assert (await state_of(warm)).signed_in


async def test_a_server_that_registers_no_apps_says_so_and_takes_a_registered_client(warm, web):
    web.registers = False
    await add(warm, web.config())
    await browse((await warm.answer("yes")).url_to_open)
    assert "does not let apps register themselves" in (await state_of(warm)).error

    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        client = f"client_id = 'known', client_secret = '{web.clients['known']}', callback_port = {port}"
        warm.configure(web.config(extra=f"oauth = {{ {client} }}"))
        with pytest.raises(UserError, match=f"cannot come back to port {port}"):
            await warm.call(SignIn(name="web"))
    address = await warm.call(SignIn(name="web"))
    assert address.startswith(f"http://localhost:{port}/")
    assert "You are signed in" in await browse(address)
    web.access.clear()
    assert await use(warm) == "done"
