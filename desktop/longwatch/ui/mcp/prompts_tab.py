"""A server's Prompts tab. Its prompts are slash commands in the composer."""

from longwatch.core import wording
from longwatch.core.mcp_servers import ServerPrompt
from longwatch.core.mentions import prompt_command_name
from longwatch.rpc.methods.mcp import ListServerPrompts
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.layout import WrappedText, section, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import GRID, Theme
from longwatch.ui.mcp.list_tab import DETAIL_CHARACTERS, ItemRow, ListTab
from longwatch.ui.mcp.server_model import ServerModel


class PromptsTab(ListTab[ServerPrompt]):
    def __init__(self, theme: Theme, server: ServerModel, page: TitledPage) -> None:
        super().__init__(theme, server, page, "prompts", ListServerPrompts(server=server.name))

    def row_for(self, prompt: ServerPrompt) -> ItemRow:
        aside = wording.count(len(prompt.arguments), "argument") if prompt.arguments else ""
        detail = wording.one_line(prompt.description, DETAIL_CHARACTERS)
        return ItemRow(prompt.name, prompt.name, detail, aside)

    def page_for(self, prompt: ServerPrompt) -> TitledPage:
        return _PromptPage(self.theme, self.server, prompt)


class _PromptPage(TitledPage):
    def __init__(self, theme: Theme, server: ServerModel, prompt: ServerPrompt) -> None:
        super().__init__(theme, prompt.name, prompt.description, back=True)
        command = f"/{prompt_command_name(server.name, prompt.name)}"
        parts = [section("In the composer", WrappedText(command, "code", selectable=True))]
        if prompt.arguments:
            arguments = (
                stack(
                    WrappedText(each.name if each.required else f"{each.name} (optional)", "strong"),
                    WrappedText(each.description, "muted"),
                    gap=GRID // 2,
                )
                for each in prompt.arguments
            )
            parts.append(section("Arguments", *arguments))
        self.fill(*parts)
        self.first_field = use = button("Use", lambda: server.text_for_composer.emit(command), "primary")
        self.add_footer_buttons(use)
