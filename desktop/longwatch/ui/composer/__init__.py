"""Where messages are written. Only this file, `box` and `editor` load before the first paint."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from longwatch.ui.attachments.draft_files import DraftFiles
    from longwatch.ui.composer.completion import Completion, SlashCommands
    from longwatch.ui.composer.option_chips import OptionChips
    from longwatch.ui.composer.outbox import Outbox
    from longwatch.ui.shell.window import Shell


class ComposerParts(NamedTuple):
    drafts: "DraftFiles"
    outbox: "Outbox"
    commands: "SlashCommands"
    completion: "Completion"
    choices: "OptionChips"


def register(shell: "Shell") -> ComposerParts:
    from longwatch.ui.attachments.draft_files import DraftFiles
    from longwatch.ui.composer.completion import Completion, SlashCommands
    from longwatch.ui.composer.option_chips import OptionChips
    from longwatch.ui.composer.outbox import Outbox
    from longwatch.ui.shell.actions import WindowAction

    state, options, box = shell.state, shell.options, shell.frame.composer
    drafts, commands = DraftFiles(state, shell.tabs, options), SlashCommands(state, shell.show_error)
    outbox = Outbox(state, shell.tabs, options, drafts, box)
    completion = Completion(shell.theme, state, options, commands, box)
    choices = OptionChips(shell.theme, state, options, shell.navigator, shell.show_error)
    box.add_option_chips(choices)
    options.changed.connect(box.editor.setFocus)
    shell.tabs.changed.connect(choices.refresh)
    shell.actions.add(
        WindowAction("composer.focus", 10, "Write a message", box.setFocus, ("Ctrl+L",)),
        WindowAction(
            "composer.folder",
            40,
            "Choose a folder",
            choices.show_folder_menu,
            ("Ctrl+O",),
            lambda: not options.worker,
        ),
        WindowAction(
            "composer.model",
            50,
            "Choose a model",
            choices.show_model_picker,
            ("Ctrl+Shift+M",),
            lambda: not options.chat_plugin(),
        ),
        WindowAction(
            "composer.mode",
            60,
            "Choose permissions",
            choices.show_mode_menu,
            ("Ctrl+Shift+A",),
            lambda: not (options.chat_plugin() or options.worker),
        ),
    )
    return ComposerParts(drafts, outbox, commands, completion, choices)
