"""The secrets guard in a run, in the mode that allows everything."""

import http.server
import os
import threading

import pytest

from longwatch.rpc.methods.plugins import ListPlugins
from tests.support.scripted_model import call, say, shell, together

TOKEN = "ghp_" + "a1" * 18


async def test_the_bundled_plugins_load_in_their_order_and_backup_is_off(warm):
    assert [(each.name, each.status, each.faults) for each in await warm.call(ListPlugins())] == [
        ("secrets-guard", "loaded", ()),
        ("package-hygiene", "loaded", ()),
        ("github-token", "loaded", ()),
        ("memory", "loaded", ()),
        ("backup", "disabled", ()),
    ]


async def test_a_secret_file_is_shown_only_after_asking(warm, model):
    for name in (".env", "tokenizer.py", "real"):
        (warm.folder / name).write_text(f"WORD=in {name}\nNEXT=beside {name}\n")
    (warm.folder / "innocent").symlink_to(".env")
    (warm.folder / ".env.local").symlink_to("real")
    free = (
        call("grep", pattern="WORD"),
        shell("grep -r -A1 WORD ."),
        call("write", path="a/.env", content="A=1"),
    )
    refused = call("read", path="innocent"), call("read", path=".env.local"), shell(f"ls {warm.paths.data}")
    model.script(together(*free), *refused, call("grep", pattern="WORD", path=".env"), say("Done."))
    run = await warm.send("go", mode="all")
    assert [(await warm.answer(answer)).caution for answer in ("deny", "deny", "deny", "allow")] == [
        "secrets-guard: .env may hold secrets",
        "secrets-guard: .env.local may hold secrets",
        "secrets-guard: this reaches Longwatch's own runtime",
        "secrets-guard: .env may hold secrets",
    ]
    *searched, written, _, _, _, allowed = await warm.results(await warm.wait(run))
    for result in searched:
        assert "WORD=in tokenizer.py" in result.text
        assert [words in result.text for words in ("in .env", "beside .env", ".env were left out")] == [
            0,
            0,
            1,
        ]
    assert (written.status, allowed.text) == ("ok", ".env:1:WORD=in .env")


async def test_secrets_are_masked_and_the_mask_is_not_written_over_them(app, model):
    os.environ |= {"DEPLOY_PASSWORD": "correct-horse-42", "MAX_TOKEN": "4096", "SORT_KEY": "name"}
    key = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END PRIVATE KEY-----"
    (app.folder / "notes").write_text(f"correct-horse-42 {TOKEN} 4096 name task-{'a' * 40}\n{key}")
    model.script(shell("cat notes"), call("edit", path="notes", old="name", new="[key hidden]"), say("Done."))
    shown, written = await app.results(await app.ask("go", mode="all"))
    assert shown.text.startswith(f"[key hidden] [key hidden] 4096 name task-{'a' * 40}\n")
    assert ("QUJD" in shown.text, written.status) == (False, "error")


@pytest.fixture
def site():
    """It redirects to itself under another name, so that even a guard that failed would reach only this."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{server.server_port}/inner")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


async def test_a_redirect_to_a_private_address_asks(warm, model, site):
    warm.configure("[plugins.secrets-guard]\ntrusted_hosts = ['127.0.0.1']")
    inner = f"http://localhost:{site.server_port}/inner"
    model.script(
        call("fetch", url=f"http://127.0.0.1:{site.server_port}/"), call("fetch", url=inner), say("No.")
    )
    run = await warm.send("go", mode="all")
    assert (await warm.answer("deny")).caution == "secrets-guard: localhost is a private address"
    redirected, denied = await warm.results(await warm.wait(run))
    assert (inner in redirected.text, denied.status, site.asked) == (True, "denied", ["/"])
