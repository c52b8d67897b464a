"""Attaching files to a message, and the chips that show them."""

from typing import TYPE_CHECKING

from longwatch.ui.shell.actions import WindowAction
from longwatch.ui.shell.window import Shell

if TYPE_CHECKING:
    from longwatch.ui.attachments.draft_files import DraftFiles
    from longwatch.ui.attachments.drop_paste_pick import FileInput
    from longwatch.ui.transcript.chat_area import ChatArea


def register(shell: Shell, chat_area: "ChatArea", drafts: "DraftFiles") -> "FileInput":
    from longwatch.ui.attachments.chip_strip import AttachmentStrip
    from longwatch.ui.attachments.drop_paste_pick import FileInput
    from longwatch.ui.attachments.preview import AttachmentsView
    from longwatch.ui.transcript.rows import AttachmentsRow

    intake = FileInput(shell.frame, shell.state.link, shell.tabs, shell.options, drafts)
    strip = AttachmentStrip(shell.frame, shell.state, shell.tabs, drafts)
    shell.actions.add(
        WindowAction("composer.attach", 20, "Attach files…", intake.pick_and_attach_files, ("Ctrl+Shift+O",)),
        WindowAction("composer.attach_folder", 30, "Attach a folder…", intake.pick_and_attach_folder),
    )
    shell.frame.composer.add_attachment_widgets(strip, shell.actions.button("composer.attach", "paperclip"))
    shell.options.changed.connect(strip.update_model_warnings)
    chat_area.add_card(AttachmentsRow, AttachmentsView)
    return intake
