"""Which prompts have a dialog, and the heading of each one's dialog and card."""

from longwatch.core.prompts import Prompt


def has_dialog(prompt: Prompt) -> bool:
    """Whether a prompt is answered in a dialog. The rest are answered on their cards in the transcript."""
    ours = prompt.wish or prompt.about_worktree
    return bool(prompt.kind == "form" or prompt.from_plugin or prompt.url or ours or not prompt.chat)


def prompt_heading(prompt: Prompt) -> str:
    if prompt.wish or prompt.about_worktree:
        return prompt.title
    if prompt.from_plugin:
        return f"The plugin {prompt.origin} {'asks' if prompt.state == 'open' else 'asked'}"
    if prompt.kind == "form":
        return f"{prompt.origin} asks for input"
    if prompt.sign_in:
        return f"Sign in to {prompt.origin}"
    return f"{prompt.origin} asks to open a web page" if prompt.url else f"{prompt.origin} asks for approval"
