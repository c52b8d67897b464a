"""Each of the doctor's checks finds what is wrong, and each fix mends it."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from longwatch.core.errors import UserError
from longwatch.rpc.methods.runtime import Diagnose, Fix


def about(found, words):
    [one] = [each for each in found if words in each.text and each.status != "ok"]
    return one


async def test_a_sound_set_up_has_only_its_two_warnings(warm, model):
    done = await warm.cli("doctor", "--json")
    assert {each["area"] for each in done.json if each["status"] != "ok"} == {"keyring", "sandbox"}
    assert {each["area"] for each in done.json} >= {"config", "models", "servers", "database", "plugins"}
    assert (await warm.ask("/doctor")).result.endswith("0 errors, 2 warnings")


async def test_mistakes_in_the_config_its_models_and_its_sandbox_are_each_named(warm, model):
    warm.paths.config_file.write_text(f"""
        model = "test/scriptid"
        fallback_models = ["gone/x", "keyless/x"]
        colour = "red"
        local.models.tiny = "{warm.folder}/tiny.gguf"
        providers.test.base_url = "{model.base_url}"
        providers.keyless = {{ base_url = "{model.base_url}", api_key_env = "NO_SUCH_KEY" }}
        providers.spare = {{ base_url = "{model.base_url}", api_key_env = "NOR_THIS_KEY" }}
        sandbox.engine = "podman"
    """)
    found = await warm.call(Diagnose())
    expected = {
        "colour is unknown": "warning",
        "Did you mean test/scripted?": "warning",
        "fallback model gone/x": "error",
        "local model local/tiny": "error",
        "provider keyless": "error",
        "provider spare": "warning",
        "sandbox podman": "error",
    }
    assert {words: about(found, words).status for words in expected} == expected
    assert "NO_SUCH_KEY" in about(found, "provider keyless").advice
    with pytest.raises(UserError, match="no fix for that"):
        await warm.call(Fix(id=about(found, "podman").id))

    warm.configure()
    model.key = "another"
    assert "key" in about(await warm.call(Diagnose()), "provider test failed").advice
    warm.paths.config_file.write_text("")
    assert about(await warm.call(Diagnose()), "No default model").status == "error"
    warm.paths.config_file.write_text("model = ")
    assert about(await warm.call(Diagnose()), "line 1").status == "error"


async def test_a_config_file_with_an_agents_key_in_it_must_be_private(warm):
    warm.configure("[agents.mine]\nkind = 'acp'\ncommand = 'gone'\nenv.API_TOKEN = 'sk-1234567890abcdefgh'")
    warm.paths.config_file.chmod(0o644)
    assert about(await warm.call(Diagnose()), "644").fix == "Restrict"


async def test_fix_restricts_a_file_and_restarts_a_server_and_says_what_did_not_help(warm, pytestconfig):
    late = warm.folder / "late"
    warm.configure(
        f"[mcp.late]\ncommand = '{late}'\nenv = {{ API_TOKEN = 'sk-1234567890abcdefgh' }}\n"
        f"[mcp.never]\ncommand = '{warm.folder}/never'"
    )
    warm.paths.config_file.chmod(0o644)
    found = await warm.call(Diagnose())
    assert (about(found, "late failed").fix, about(found, "644").fix) == ("Restart", "Restrict")
    late.write_text(
        f"#!/bin/sh\nexec {sys.executable} {pytestconfig.rootpath}/tests/mcp/old_server.py refuses"
    )
    late.chmod(0o700)

    done = await warm.cli("doctor", "--fix")
    assert (done.code, warm.paths.config_file.stat().st_mode & 0o777) == (1, 0o600)
    assert "late is connected" in done.out
    assert "Not fixed: never was restarted, and failed again" in done.err
    assert "nothing was changed" in await warm.call(Fix(id=about(found, "644").id))


async def test_plugins_are_checked_and_their_own_checks_may_fail_raise_or_hang(warm, plugins):
    mended, broken = plugins.write("mended", "1 / 0"), plugins.write("broken", "import no_such_module")
    plugins.write("guard", "import its_rules\n@plugin.before_tool()\ndef judge(ctx, call): ...")
    plugins.write("helper", "").write_text("")
    plugins.write("faulty", "@plugin.task()\ndef work(ctx): raise KeyError('lost')")
    plugins.write(
        "own",
        """
        made = []
        @plugin.check(fix=lambda ctx: made.append(1) or "It was made.")
        def cache(ctx): return None if made else Finding("No cache.", "Make one.", warning=True)
        @plugin.check()
        def raises(ctx): raise OSError("no luck")
        @plugin.check()
        def wrong(ctx): return "fine"
        @plugin.check()
        async def hangs(ctx): await asyncio.Event().wait()
        @plugin.check()
        async def asks(ctx): await ctx.ui.confirm("Is anybody there?")
        """,
    )
    await plugins.reload()
    found = await warm.call(Diagnose())
    assert f"{mended}, line 3" in about(found, "ZeroDivisionError").text
    assert "own.py, line 7" in about(found, "no luck").text
    assert "own.py, line 11" in about(found, "did not finish").text
    assert about(found, "own/asks got no answer").status == "error"
    assert about(found, "not str").status == "error"
    assert (about(found, "No cache").status, about(found, "No cache").advice) == ("warning", "Make one.")

    assert about(found, "It has no plugin").text.startswith("helper: ")
    with pytest.raises(UserError, match="guard still does not load"):
        await warm.call(Fix(id=about(found, "its_rules").id))

    plugins.write("mended", "")
    said = [
        await warm.call(Fix(id=about(found, words).id))
        for words in ("No cache", "No cache", "ZeroDivisionError", str(broken), "KeyError")
    ]
    assert said == [
        "It was made.",
        "That is in order now, so nothing was changed.",
        "mended was loaded again.",
        "broken still does not load, so it was switched off.",
        "faulty was loaded again.",
    ]


async def test_trouble_with_the_keys_and_the_journal_is_found_while_the_runtime_works(app):
    await app.call(Diagnose())
    app.paths.key_file.write_text(json.dumps({"work": None}))
    app.paths.key_file.chmod(0o644)
    (app.paths.data / "journal.damaged-1.sqlite").touch()
    with closing(sqlite3.connect(journal := app.paths.data / "journal.sqlite")) as connection:
        connection.execute("CREATE TABLE victim (x)")
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'victim'")
        [(size,)] = connection.execute("PRAGMA page_size")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with journal.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    found = await app.call(Diagnose())
    expected = {"holds: work": "error", "keys.json": "warning", "is damaged": "error", "set aside": "warning"}
    assert {words: about(found, words).status for words in expected} == expected


async def test_without_a_runtime_it_says_why_and_still_reads_the_config(app):
    app.paths.data.write_text("in the way")
    app.configure("[mcp.x]")
    done = await app.cli("doctor", "--json")
    app.paths.data.unlink()
    runtime, config = json.loads(done.out)
    assert (done.code, runtime["status"], config["status"]) == (1, "error", "error")
    assert str(app.paths.data) in runtime["text"]
    assert "needs either a command or a url" in config["text"]
