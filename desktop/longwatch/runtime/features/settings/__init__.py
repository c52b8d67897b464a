"""Reading the settings, changing the defaults and saved tool lists, and listing folders to choose from."""

import os

from longwatch.core.config import Config
from longwatch.runtime.features.settings.methods import SettingsMethods
from longwatch.runtime.features.settings.secrets import written_out
from longwatch.runtime.kernel import Kernel


def setup(kernel: Kernel) -> None:
    def conceal_keys(config: Config) -> None:
        """Mask the keys that the config names or holds. Those are in the receipt of each change to it."""
        for provider in config.providers.values():
            kernel.keys.conceal(os.environ.get(provider.api_key_env or "", "").strip())
        for value in written_out(config):
            kernel.keys.conceal(value)

    methods = SettingsMethods(kernel.config, kernel.lifecycle.loaded)
    kernel.router.add(methods)
    kernel.config.listeners.append(conceal_keys)
    kernel.reloaders["config"] = methods.reload
