"""Keys in the system's keyring, while it is unlocked, locked and out of reach."""

import os

import pytest

from longwatch.core.config import Provider
from longwatch.core.errors import UserError
from longwatch.rpc.methods.mcp import ListServers, RemoveServer, SetSecret
from longwatch.rpc.methods.models import GetKeys, RemoveProvider, SaveProvider
from longwatch.rpc.methods.runtime import Diagnose
from longwatch.rpc.methods.settings import GetSettings
from tests.support.app import is_alive
from tests.support.lockable_keyring import LockableKeyring
from tests.support.scripted_model import call, say
from tests.support.waiting import until

KEY, OTHER, PASSWORD = "own0key0123456789abcdef", "other0key0123456789abcd", "a password of mine"
SERVER = '[mcp.notes]\ncommand = "no-such-program"\nenv = { TOKEN = "${secret:notes}" }'


@pytest.fixture
async def ring(app, model):
    ring = LockableKeyring.install(app)
    provider = Provider(base_url=model.base_url, context_window=32768)
    for name, key in (("test", KEY), ("other", OTHER)):
        await app.call(SaveProvider(name=name, provider=provider, key=key))
    await app.call(SetSecret(name="notes", value=PASSWORD))
    return ring


def files_holding(app, *values):
    files = (path for path in app.paths.config.rglob("*") if path.is_file())
    return [path.name for path in files if any(value.encode() in path.read_bytes() for value in values)]


async def test_every_key_in_the_keyring_is_masked_in_the_first_message(app, model, ring):
    (app.folder / "notes").write_text(f"{OTHER} {PASSWORD}")
    model.script(call("read", path="notes"), say("Done."))
    await app.close()
    run = await app.ask(f"Why are {KEY} and {PASSWORD} refused?")
    assert run.title == "Why are [key hidden] and [key hidden] refused?"
    assert (await app.results(run))[0].text == "1\t[key hidden] [key hidden]"


async def test_a_locked_keyring_is_named_and_asks_once_until_the_user_unlocks_it(app, model, ring):
    await app.close()
    ring.lock()
    app.configure(SERVER)
    for _ in range(2):
        run = await app.ask(f"Is KEY={KEY}.")
        assert run.detail.startswith("The system's keyring is locked, so the key of test cannot be read.")
    keys, found = await app.call(GetKeys()), {each.area: each for each in await app.call(Diagnose())}
    assert (keys.locked, keys.sources["test"], found["keyring"].fix) == (True, "keyring", "Unlock")
    assert (await app.call(ListServers()))[0].problem == "keyring_locked"
    assert (ring.dialogs, model.requests, files_holding(app, KEY)) == (1, [], [])

    assert "still locked" in (await app.cli("runtime", "unlock")).err
    assert ring.dialogs == 2
    ring.unlock()
    assert (await app.cli("runtime", "unlock")).code == 0
    model.script(say("Hello."))
    assert (await app.ask("hi")).result == "Hello."

    async def got_its_secret():
        return (await app.call(ListServers()))[0].problem == "not_found"

    await until(got_its_secret)


async def test_a_locked_keyring_sends_nothing_to_a_file_and_keeps_no_key_unsaid(app, ring):
    app.configure(SERVER)
    ring.lock()
    with pytest.raises(UserError, match="keyring is locked, so nothing was saved"):
        await app.call(SetSecret(name="new", value="a-new-secret-123"))
    with pytest.raises(UserError, match="keyring is locked, so test and its key were not removed"):
        await app.call(RemoveProvider(name="test"))
    assert "test" in (await app.call(GetSettings())).config.providers
    assert files_holding(app, "a-new-secret-123") == []

    await app.call(RemoveServer(name="notes"))
    assert (await app.call(GetKeys())).pending_deletions == ("notes",)
    ring.unlock()
    await app.call(RemoveProvider(name="test"))
    assert [*ring.keys] == ["other"]


async def test_a_keyring_out_of_reach_is_no_missing_key_and_is_tidied_when_it_is_back(app, model, ring):
    backend = os.environ["PYTHON_KEYRING_BACKEND"]
    await app.close()
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    assert ("cannot reach it" in (await app.ask("hi")).detail, model.requests) == (True, [])
    await app.call(RemoveProvider(name="other"))
    assert (await app.call(GetKeys())).pending_deletions == ("other",)
    await app.close()
    os.environ["PYTHON_KEYRING_BACKEND"] = backend
    await app.call(GetSettings())
    await until(lambda: "other" not in ring.keys)


async def test_the_runtime_starts_and_stops_while_the_dialog_is_open(app, ring):
    await app.close()
    ring.lock(dialog_stays_open=True)
    assert (await app.call(GetKeys())).locked
    process = await app.process()
    assert (await app.cli("runtime", "stop")).code == 0
    await until(lambda: not is_alive(process))
