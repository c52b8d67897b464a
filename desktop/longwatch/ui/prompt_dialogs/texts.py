"""Which prompts have a dialog, and the headings and outcome texts of dialogs and cards."""

from longwatch.core.prompts import Prompt


def has_dialog(prompt: Prompt) -> bool:
    """Whether a prompt is answered in a dialog. The rest are answered on their cards in the transcript."""
    ours = prompt.wish or prompt.about_worktree
    return bool(prompt.kind == "form" or prompt.from_plugin or prompt.url or ours or not prompt.chat)


def restart_requester(prompt: Prompt) -> str:
    """Who asks for a sandbox restart: the agent or a plugin."""
    return f"plugin {prompt.origin}" if prompt.from_plugin else "agent"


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


def closed_reason(prompt: Prompt) -> str:
    """Why a prompt takes no answer any more."""
    return {
        "answered": "This was answered elsewhere.",
        "cancelled": prompt.note or "This was cancelled.",
        "expired": f"This has expired: {prompt.origin} is no longer waiting for the answer.",
    }.get(prompt.state, "This is no longer waiting for an answer.")


def outcome_text(prompt: Prompt) -> str:
    """The answer that a closed prompt got, or why it has none."""
    if prompt.state != "answered":
        return closed_reason(prompt)
    if prompt.secret:
        return "Answered. The secret is not kept here."
    if prompt.wish and prompt.answer == "yes":
        return "Accepted."
    if prompt.wish:
        return f"Denied: {prompt.note}" if prompt.note else "Denied."
    labels = {option.value: option.label for option in prompt.options}
    given = prompt.answer if isinstance(prompt.answer, list) else [prompt.answer]
    return ", ".join(labels.get(str(each), str(each)) for each in given) or "The answer was empty."
