"""Shows ssh's password and host key questions as dialogs."""

from longwatch.system.remote_host import SshQuestion
from longwatch.ui.kit.dialogs import ask_secret, confirm
from longwatch.ui.shell.frame import Frame


async def ask_for_ssh(frame: Frame, question: SshQuestion) -> str | None:
    """Ask the user for ssh's password, or to trust a host key. Return None if they decline."""
    frame.come_forward()
    if question.kind == "secret":
        return await ask_secret(frame, "Log in by SSH", question.text, "Log in")
    facts = question.text.rpartition("\n")[0] or question.text  # Its last line is about typing yes or no.
    advice = "Trust it only if that is the host’s own fingerprint. ssh will remember the key."
    trusted = await confirm(frame, "Trust this host?", f"{facts}\n\n{advice}", "Trust", danger=True)
    return "yes" if trusted else None
