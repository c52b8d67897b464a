"""Working on another machine over SSH. Each host has its own window and process."""

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell


def register(shell: Shell) -> None:
    from longwatch.ui.hosts.connect import HostSwitch

    hosts, link = HostSwitch(shell.frame, shell.state), shell.state.link
    shell.actions.add(
        WindowAction("app.host", 20, "Connect to host…", hosts.choose, description="Another machine, by SSH"),
        WindowAction("app.home", 30, "Go to this computer", lambda: hosts.open(None), (), lambda: link.host),
    )
