"""Saved permission rules, and the folders that are shared with members."""

from longwatch.core.access import Level
from longwatch.core.config import Settings
from longwatch.core.errors import UserError
from longwatch.core.prompts import Prompt
from longwatch.rpc.methods.settings import AddRule, RemoveRule
from longwatch.runtime.features.permissions.shared_folders import SharedFolders
from longwatch.runtime.kernel import Kernel
from longwatch.runtime.kernel.config import ConfigIncomplete, Configuration
from longwatch.runtime.kernel.inbox import PromptHandler
from longwatch.runtime.kernel.router import Transaction, endpoint


class SavedRules(PromptHandler):
    def __init__(self, config: Configuration) -> None:
        self._config = config

    @endpoint(Transaction.ATOMIC)
    def add_rule(self, request: AddRule) -> Settings:
        rules = self._config.checked().permissions.rules
        if request.rule in rules:
            return self._config.settings()
        table = request.rule.model_dump(mode="json", exclude_defaults=True)
        return self._config.change((("permissions", "rules", len(rules)), table))

    @endpoint(Transaction.ATOMIC)
    def remove_rule(self, request: RemoveRule) -> Settings:
        rules = self._config.checked().permissions.rules
        places = [index for index, rule in enumerate(rules) if rule == request.rule]
        return self._config.change(*((("permissions", "rules", index), None) for index in reversed(places)))

    def handles(self, prompt: Prompt) -> bool:
        return prompt.rule is not None

    def apply(self, answered: Prompt, access: Level) -> None:
        """Save a prompt's rule if the answer was "always"."""
        if answered.rule and answered.answer == "always":
            access.require(Level.OWNER, "Saving a rule")
            try:
                self.add_rule(AddRule(rule=answered.rule))
            except ConfigIncomplete as error:  # A blank file is ignored while a run works, as this one does.
                raise UserError(
                    "The rule was not saved, because config.toml is half written, empty or missing. "
                    "Put it back and answer again, or allow this call once."
                ) from error


def setup(kernel: Kernel) -> None:
    rules, shared = SavedRules(kernel.config), SharedFolders(kernel.store, kernel.config)
    kernel.router.add(rules, shared)
    kernel.router.guards.append(shared.check)
    kernel.inbox.handlers.append(rules)
