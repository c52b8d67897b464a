"""The doctor's checks of models and providers. None has a model write anything, so none costs money."""

from collections.abc import Iterator
from functools import partial
from typing import Final

from longwatch.backends.contract import Backend
from longwatch.backends.models import Models
from longwatch.core import wording
from longwatch.core.chats import Chat
from longwatch.core.config import Provider
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.models import LOCAL, split_model
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.doctor_types import CheckResult, DoctorCheck
from longwatch.system.paths import Paths

_SECONDS: Final = 20
"""Longer than a request's own limit, whose error says more."""


class ModelChecks:
    def __init__(self, config: Configuration, models: Models) -> None:
        self._config = config
        self._models = models

    def checks(self) -> Iterator[DoctorCheck]:
        settings = self._config.settings()
        config = settings.config
        if config.model is None and not settings.problem:
            yield DoctorCheck("models", "the default model", _report_no_default)
        uses = dict.fromkeys((f"{LOCAL}/{name}" for name in config.local.models), "local")
        uses |= dict.fromkeys(config.fallback_models, "fallback")
        uses |= {config.model: "default"} if config.model else {}
        for model, use in reversed(uses.items()):
            look = partial(self._check_model, model, use)
            yield DoctorCheck("models", f"the model {model}", look, _SECONDS)
        needed = {split_model(model)[0] for model in uses}
        for name, provider in config.providers.items():
            check = partial(self._check_provider, name, provider, is_needed=name in needed)
            yield DoctorCheck("models", f"the provider {name}", check, _SECONDS)

    async def _check_model(self, model: str, use: str) -> CheckResult | None:
        try:
            self._models.check(model)
            if model.removeprefix(f"{LOCAL}/") in self._config.current().local.models:
                await self._models.describe(model)  # It reads the file's header.
        except UserError as error:
            return CheckResult("error", f"The {use} model {model} cannot be used.", str(error))
        try:
            listed = [each.id for each in await self._models.list_models(split_model(model)[0])]
        except UserError:
            return None  # The check of its provider says why.
        if model in listed:
            return CheckResult("ok", f"The {use} model {model} is there.")
        # Only a warning, since providers answer to aliases that they do not list.
        text = f"The {use} model {model} is not in its provider's list.{did_you_mean(model, listed)}"
        return CheckResult("warning", text, "If it does not answer, choose another in Settings.")

    async def _check_provider(self, name: str, provider: Provider, *, is_needed: bool) -> CheckResult:
        try:
            models = await self._models.check_provider(name, provider, None)
        except UserError as error:
            text = f"The provider {name} failed."
            return CheckResult("error" if is_needed else "warning", text, str(error))
        count = wording.count(len(models), "model")
        return CheckResult("ok", f"The provider {name} answers, and has {count}.")


async def _report_no_default() -> CheckResult:
    return CheckResult("error", "No default model is set.", "Choose one in Settings, or in config.toml.")


def check_model(chat: Chat, backend: Backend, paths: Paths) -> None:
    """Raise unless the chat has a model whose provider is set up."""
    if chat.model is None:
        raise UserError(
            "No model is set up yet. Choose one in the window, "
            f"or add a provider and a model to {paths.config_file}."
        )
    backend.check(chat.model)
