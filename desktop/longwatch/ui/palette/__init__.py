"""The command palette."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.composer.completion import SlashCommands


def register(shell: Shell, commands: "SlashCommands") -> None:
    def open_palette() -> None:
        from longwatch.ui.palette.popup import Palette

        Palette(shell.frame, shell.actions, commands).show()

    shell.actions.add(
        WindowAction("app.palette", 10, "Command palette", open_palette, ("Ctrl+Shift+P", "Ctrl+P"))
    )
