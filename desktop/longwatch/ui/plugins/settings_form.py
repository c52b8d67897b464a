"""A plugin's own settings."""

from longwatch.core.errors import UserError
from longwatch.core.forms import FormField
from longwatch.core.plugins import PluginState
from longwatch.core.record import JsonObject
from longwatch.rpc.methods.plugins import ConfigurePlugin
from longwatch.ui.kit.theme import Theme
from longwatch.ui.plugins.form_page import FormPage
from longwatch.ui.shell.state import State


class SettingsForm(FormPage):
    verb, doing = "Save", "Saving…"

    def __init__(self, theme: Theme, state: State, plugin: PluginState) -> None:
        saved = state.config.plugins.get(plugin.name, {})
        lead = f"They are kept under [plugins.{plugin.name}] in config.toml. Saving loads the plugin again."
        fields = [_filled(field, saved) for field in plugin.fields]
        super().__init__(theme, f"Settings of {plugin.name}", lead, fields, back=True)
        self._link, self._name = state.link, plugin.name
        self._unset = {field.name: field.default for field in plugin.fields if field.name not in saved}

    async def take(self, values: JsonObject) -> None:
        # A default that was left alone is not written, so that a new version of the plugin can change it.
        settings = {name: value for name, value in values.items() if value != self._unset.get(name)}
        plugin = await self._link.call(ConfigurePlugin(name=self._name, settings=settings))
        if plugin.trouble:
            raise UserError(f"Saved, but the plugin did not load. {plugin.trouble}")


def _filled(field: FormField, saved: JsonObject) -> FormField:
    """A hand edit may have left a value that the field's control cannot hold."""
    value = saved.get(field.name)
    return field if value is None or field.fault(value) else field.but(default=value)
