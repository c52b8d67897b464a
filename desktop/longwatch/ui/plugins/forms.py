"""The pages that show a plugin's form, such as its settings."""

from collections.abc import Sequence

from longwatch.core.errors import UserError
from longwatch.core.forms import FormField
from longwatch.core.plugins import PluginState
from longwatch.core.record import JsonObject
from longwatch.rpc.methods.plugins import ConfigurePlugin
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.form_view import FormView
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State


class PluginFormPage(TitledPage):
    """A form that closes once its values are accepted. An error shows under them, and they stay."""

    submit_label: str
    busy_label: str

    def __init__(
        self, theme: Theme, title: str, lead: str, fields: Sequence[FormField], *, back: bool = False
    ) -> None:
        super().__init__(theme, title, lead, back=back)
        self.form = FormView(theme, fields)
        self.form.submitted.connect(self._submit)
        self.fill(self.form)
        self.add_footer_buttons(
            button("Cancel", self.left.emit), button(self.submit_label, self._submit, "primary")
        )

    async def submit_values(self, values: JsonObject) -> None:
        raise NotImplementedError

    def _submit(self) -> None:
        if not self.activity.is_busy and (values := self.form.values()) is not None:
            self.activity.run(self.busy_label, self._submit_and_close(values))

    async def _submit_and_close(self, values: JsonObject) -> None:
        await self.submit_values(values)
        self.left.emit()


class PluginSettingsForm(PluginFormPage):
    submit_label, busy_label = "Save", "Saving…"

    def __init__(self, theme: Theme, state: State, plugin: PluginState) -> None:
        saved = state.config.plugins.get(plugin.name, {})
        lead = f"They are kept under [plugins.{plugin.name}] in config.toml. Saving loads the plugin again."
        fields = [_with_saved_value(field, saved) for field in plugin.fields]
        super().__init__(theme, f"Settings of {plugin.name}", lead, fields, back=True)
        self._link, self._name = state.link, plugin.name
        self._unset = {field.name: field.default for field in plugin.fields if field.name not in saved}

    async def submit_values(self, values: JsonObject) -> None:
        # A default that was left alone is not written, so that a new version of the plugin can change it.
        settings = {name: value for name, value in values.items() if value != self._unset.get(name)}
        plugin = await self._link.call(ConfigurePlugin(name=self._name, settings=settings))
        if plugin.error_text:
            raise UserError(f"Saved, but the plugin did not load. {plugin.error_text}")


def _with_saved_value(field: FormField, saved: JsonObject) -> FormField:
    """Default a field to its saved value, unless a hand edit left one that the control cannot hold."""
    value = saved.get(field.name)
    return field if value is None or field.fault(value) else field.but(default=value)
