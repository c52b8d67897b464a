"""The form that adds or edits an outside agent."""

import shlex
from collections.abc import Mapping
from typing import Final

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLineEdit

from longwatch.core.agent_presets import AGENT_PRESETS, AgentPreset, matching_preset, program_of
from longwatch.core.config import Agent
from longwatch.core.errors import UserError
from longwatch.core.models import DEFAULT, LOCAL
from longwatch.rpc.methods.outside_agents import FindPrograms, SaveAgent
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.ui.kit.controls import label
from longwatch.ui.kit.fields import Dropdown, Form, Switch, code_field, free_name, new_name, read, read_words
from longwatch.ui.kit.key_value_fields import KeyValueFields
from longwatch.ui.kit.layout import beside
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.remote_paths import expand_home
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State


def command_line(agent: Agent) -> str:
    return shlex.join([program_of(agent), *agent.args])


def not_found_message(agent: Agent) -> str:
    preset = matching_preset(agent)
    way = f"Install it with npm install -g {preset.package}, or give" if preset else "Give"
    return f"{program_of(agent)} was not found. {way} its whole path."


_TYPING_MS: Final = 250
_COMMAND_HINT: Final = "The program, with the arguments that make it speak the Agent Client Protocol."
_SANDBOX_HINTS: Final[Mapping[bool, str]] = {
    True: "It gets the chat's folder, the network, its login and your MCP servers.",
    False: "It can reach all that you can. What it asks for still goes through your permissions.",
}
_ENVIRONMENT_HINT: Final = (
    "It inherits no keys. Those given here go to the secret store; ${NAME} takes a variable of yours."
)


class AgentForm(TitledPage):
    def __init__(self, theme: Theme, state: State, editing: str | None = None) -> None:
        super().__init__(theme, f"Edit {editing}" if editing else "Add an agent", back=True)
        self._state, self._editing = state, editing
        self._old = old = state.config.agents[editing] if editing else AGENT_PRESETS[0].agent
        presets: dict[AgentPreset | None, str] = {preset: preset.label for preset in AGENT_PRESETS}
        self._preset = Dropdown(presets | {None: "Any ACP agent"})
        self._name = QLineEdit()
        self._command = code_field(command_line(old), "goose acp")
        self._login = code_field(" ".join(map(_quote_path, old.login or ())))
        self._environment = KeyValueFields(theme, "variable", "=", old.env)
        self._sandbox = Switch(theme, "Run in the sandbox", self._set_sandboxed)
        self._form = form = Form()
        form.add("Agent", self._preset)
        self._command_hint = form.add("Command", self._command)
        form.add("Name", self._name, "It is listed among the models by this name.")
        switch = beside(self._sandbox, label("Run in the sandbox"), None)
        self._sandbox_hint = form.add("Sandbox", self._sandbox, within=switch)
        form.add("Login folders", self._login, "Where it keeps its login and sessions. It can change them.")
        form.add("Environment", self._environment, _ENVIRONMENT_HINT)
        for field_of_new in (self._preset, self._name):
            form.show_row(field_of_new, not editing)
        self.fill(form)
        self.add_cancel_and_save("Save" if editing else "Add agent", self._save)
        self._typing_timer = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing_timer.timeout.connect(self._start_program_lookup)
        self._command.textEdited.connect(lambda: self._typing_timer.start())
        self._preset.activated.connect(self._on_preset_chosen)
        self._set_sandboxed(old.sandbox)
        if editing:
            self._start_program_lookup()
        else:
            self._fill_from_preset()
            self.tasks.start(self._select_installed_preset())

    async def _select_installed_preset(self) -> None:
        found = await fetch_installed_presets(self._state)
        have = [matching_preset(agent) for agent in self._state.config.agents.values()]
        if not self._command.isModified():
            with self.filling_in():
                self._preset.select(next((each for each in found if each not in have), AGENT_PRESETS[0]))
                self._fill_from_preset()
        await self._look_up_program_and_show_hint()

    def _on_preset_chosen(self) -> None:
        self._fill_from_preset()
        self._start_program_lookup()

    def _fill_from_preset(self) -> None:
        preset = self._preset.value
        self._command.setText(command_line(preset.agent) if preset else "")
        if not self._name.isModified():
            self._name.setText(free_name(preset.name if preset else "agent", self._taken_names()))

    def _set_sandboxed(self, confined: bool) -> None:
        self._sandbox.setChecked(confined)
        self._sandbox_hint.put(_SANDBOX_HINTS[confined], "muted" if confined else "attention")
        self._form.show_row(self._login, confined)

    def _start_program_lookup(self) -> None:
        self.tasks.cancel()
        self.tasks.start(self._look_up_program_and_show_hint())

    async def _look_up_program_and_show_hint(self) -> None:
        try:
            agent = self._parse_command_or_raise(self._command.text())
        except UserError:
            self._command_hint.put(_COMMAND_HINT, "muted")
            self._login.setPlaceholderText("None")
            return
        preset, program = matching_preset(agent), program_of(agent)
        self._login.setPlaceholderText(" ".join(preset.login) if preset else "None")
        if path := (await self._state.link.call(FindPrograms(programs=(program,)))).get(program):
            sign_in = f" To sign in, run {preset.sign_in} in a terminal." if preset else ""
            self._command_hint.put(f"Found at {self._state.short_path(path)}.{sign_in}", "muted")
        else:
            self._command_hint.put(not_found_message(agent), "attention")

    def _parse_command_or_raise(self, line: str) -> Agent:
        if not (words := read_words(line, self._home())) or not words[0]:
            raise UserError("Give the command that starts the agent, such as opencode acp.")
        if "=" in words[0] and "/" not in words[0].partition("=")[0]:
            raise UserError("Put variables under Environment, and start the command with its program.")
        program, *arguments = (expand_home(word, self._home()) for word in words)
        preset = self._preset.value
        kind = self._old.kind if self._editing else preset.agent.kind if preset else "acp"
        return Agent(kind=kind, command=program, args=tuple(arguments))

    def _home(self) -> str:
        assert self._state.settings
        return self._state.settings.home

    def _taken_names(self) -> set[str]:
        config = self._state.config
        return {*config.agents, *config.providers, LOCAL}

    async def _save(self) -> None:
        """Save the agent, and make it the default model if there is none."""
        agent = read(self._command, self._parse_command_or_raise)
        name = self._editing or new_name(self._name, self._taken_names())
        login = tuple(read(self._login, lambda line: read_words(line, self._home())))
        # An empty field means the usual folders, unless config.toml says that there are none.
        agent = agent.but(
            env=self._environment.read(),
            sandbox=self._sandbox.isChecked(),
            login=login or (() if self._old.login == () else None),
        )
        settings = await self._state.link.call(SaveAgent(name=name, agent=agent))
        if not settings.config.model:
            await self._state.link.call(SetDefaults(model=f"{name}/{DEFAULT}"))


async def fetch_installed_presets(state: State) -> list[AgentPreset]:
    programs = tuple(program_of(each.agent) for each in AGENT_PRESETS)
    found = await state.link.call(FindPrograms(programs=programs))
    return [each for each in AGENT_PRESETS if program_of(each.agent) in found]


def _quote_path(path: str) -> str:
    """Quote a path only if it needs it. `shlex` would also quote a tilde."""
    return shlex.quote(path) if any(each in path for each in " '\"\\") else path
