from PySide6.QtCore import Qt

from longwatch.core.config import Provider
from longwatch.rpc.methods.mcp import SetSecret
from longwatch.rpc.methods.models import SaveProvider
from tests.support.lockable_keyring import LockableKeyring
from tests.support.waiting import until
from tests.support.widgets import field
from tests.support.window import words


async def test_a_locked_keyring_is_said_in_the_banner_and_in_settings_and_can_be_unlocked(app, model, launch):
    ring = LockableKeyring.install(app)
    await app.call(SaveProvider(name="test", provider=Provider(base_url=model.base_url), key="sk-0123456789"))
    await app.call(SetSecret(name="notes", value="0123456789abcdef"))
    await app.close()
    app.configure('[mcp.notes]\ncommand = "no-such-program"\nenv = { TOKEN = "${secret:notes}" }')
    ring.lock()
    window = await launch()
    await window.sees("The system's keyring is locked", window.frame.banner)
    await window.click("1 MCP server · 1 needs the keyring")
    dialog = await window.dialog()
    await window.sees("Needs the keyring", dialog)
    pages = field(dialog, "Settings pages")
    pages.setCurrentItem(*pages.findItems("Models", Qt.MatchFlag.MatchExactly))
    await window.sees("The keyring is locked", dialog)
    dialog.close()
    assert ring.dialogs == 1

    await window.click("Unlock", window.frame.banner)
    await window.sees("still locked")
    ring.unlock()
    await window.click("Unlock", window.frame.banner)
    await until(lambda: not words(window.frame.banner))
    assert "still locked" not in str(words(window.frame))
