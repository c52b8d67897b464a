"""The status bar, the offer of the network, the Sandbox page, and a plugin's request."""

import os
from pathlib import Path

from longwatch.core.sandbox import Grants
from longwatch.rpc.methods.inbox import Answer
from longwatch.ui.sandbox.network_offer import NetworkOffer
from longwatch.ui.sandbox.status import SandboxStatusButton
from tests.support import containers
from tests.support.plugins import Plugins
from tests.support.waiting import until
from tests.support.widgets import choose, dialog_over, field, fill, press, sees
from tests.support.window import buttons, words


async def test_no_sandbox_and_a_broken_one_are_warned_of_with_their_causes(app, launch, tmp_path):
    os.environ |= {"PATH": str(tmp_path), "SHELL": ""}
    app.configure(f'[sandbox]\nimage = "{containers.IMAGE}"')
    window = await launch()
    await window.click("Sandbox: none")
    assert "bubblewrap is not installed" in window.frame.findChild(SandboxStatusButton).toolTip()
    settings = await window.dialog()
    await sees(settings, "There is no sandbox")
    choose(settings, "Engine", "bubblewrap")
    await window.sees("Sandbox: bubblewrap does not work")
    await sees(settings, "asks for the sandbox bubblewrap, but bubblewrap is not installed")
    assert "bubblewrap is not installed" in window.frame.findChild(SandboxStatusButton).toolTip()
    window.main.actions["app.restart"].trigger()
    await until(lambda: words(window.frame).count("asks for the sandbox bubblewrap") == 2)


async def test_the_network_is_offered_for_an_agent_only_if_it_borrows_our_shell(bubblewrap, window_in):
    bubblewrap.configure("[agents]\nown.kind = 'claude-code'\nours = { kind = 'acp', command = 'opencode' }")
    window = await window_in(bubblewrap.app.folder)
    for agent, network in ("own", "with"), ("ours", "no"):
        await window.click("Model")
        window.type(f"{agent}/default")
        window.press("Return")
        await window.in_front()
        await until(lambda: window.main.options.agent())
        await window.sees(f"Sandbox: bubblewrap, {network} network")
        assert window.frame.findChild(NetworkOffer).isHidden() == (network == "with")


async def test_the_network_is_offered_once_and_grants_are_given_and_withdrawn(
    bubblewrap, window_in, tmp_path
):
    app = bubblewrap.app
    (manual := tmp_path / "manual").mkdir()
    declined = await window_in(manual)
    await declined.click("Keep it off")
    await until(declined.frame.findChild(NetworkOffer).isHidden)
    await declined.sees("Sandbox: bubblewrap, no network")
    await declined.close()
    window = await window_in(app.folder)
    await window.click("Allow network")
    await window.click("Sandbox: bubblewrap, with network")
    assert window.frame.findChild(NetworkOffer).isHidden()

    settings = await window.dialog()
    await sees(settings, "Network: the internet")
    await press(settings, f"Change…: {app.folder}")

    async def add_folder(folder):
        await press(settings, "Add a folder…")
        picker = await dialog_over(settings)
        await until(field(picker, "Path").text)
        fill(picker, "Path", str(folder))
        await press(picker, "Choose this folder")

    await add_folder(Path.home())
    await sees(settings, "your home")
    await add_folder(manual)
    for name in ("Network", "git config"):
        await press(settings, name)
    wanted = Grants(mounts=(str(manual),), configs=("git",))
    await until(lambda: window.main.state.sandboxes.of(str(app.folder)).grants == wanted)
    assert [field(settings, name).isChecked() for name in ("Network", "git config")] == [False, True]
    fill(settings, "Packages to add", "greet x;y")
    await press(settings, "Add packages")
    await sees(settings, "'x;y' is not a package's name")
    await press(settings, f"Withdraw: {manual}")
    await sees(settings, "None. Commands can read")
    assert await bubblewrap.grants() == Grants(configs=("git",))


async def test_packages_move_a_folder_to_a_container_and_a_build_can_be_cancelled(bubblewrap, window_in):
    containers.need_podman()
    window = await window_in(bubblewrap.app.folder)
    await window.click("Sandbox: bubblewrap, no network")
    settings = await window.dialog()
    await press(settings, f"Change…: {bubblewrap.app.folder}")
    fill(settings, "Packages to add", "greet")
    await press(settings, "Add packages")
    await press(await dialog_over(settings), "Use a container")
    await window.sees("Sandbox: Podman, no network")
    await sees(settings, "greet")
    await until(lambda: not field(settings, "Packages to add").text())

    fill(settings, "Packages to add", "slow")
    await press(settings, "Add packages")
    await sees(settings, "Unpacking slowly")
    await press(settings, "Cancel")
    await window.card("Container restart · Cancelled")
    await press(settings, "Restart container")
    await sees(settings, "The container was restarted and is back.")
    await press(settings, "Back to bubblewrap")
    await press(await dialog_over(settings), "Use bubblewrap")
    await window.sees("Sandbox: bubblewrap, no network")
    assert await bubblewrap.grants() == Grants()


async def test_a_plugins_request_waits_through_esc_and_outlives_its_run(bubblewrap, window_in):
    app = bubblewrap.app
    await Plugins(app).add(
        "online",
        """
        @plugin.command()
        async def online(ctx: Context) -> str:
            '''Ask for the network.'''
            return (await ctx.request_restart("To download the index.", network=True)).message
        """,
    )
    window = await window_in(app.folder)
    window.send("/online ")
    dialog = await window.dialog()
    await window.sees("The plugin online asks", dialog)
    await until(buttons(dialog, "Allow")[0].isEnabled)
    window.press("Return")
    fill(dialog, "Note for the plugin", "Not now.")
    window.press("Return")
    await window.in_front()
    await window.reads("They say: Not now.")

    window.main.frame.composer.setFocus()
    window.send("/online ")
    await until(buttons(await window.dialog(), "Allow")[0].isEnabled)
    window.press("Esc")
    await window.in_front()
    await app.kill()
    card = await window.card("online · Needs you")
    await window.sees("Network: the internet", card)
    assert not buttons(card, "Stop")
    await window.click("Review", card)
    dialog = await window.dialog()
    fill(dialog, "Note for the plugin", "Hm")
    await app.call(Answer(prompt=dialog.prompt.id, value="yes"))
    await window.sees("This was answered elsewhere.", dialog)
    await window.click("Close", dialog)
    await window.sees("Sandbox: bubblewrap, with network")
