"""Indexes all that the loaded plugins offer, by name. Of two with one name, the earlier keeps it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.plugins import PluginState
from longwatch.plugin.declarations import CheckDeclaration, Hook, HookDeclaration, JobDeclaration
from longwatch.runtime.features.plugins import declarations as checked
from longwatch.runtime.features.plugins.plugin_slot import PluginSlot
from longwatch.runtime.features.plugins.running_plugin import RunningPlugin

T = TypeVar("T")


class Offered(NamedTuple, Generic[T]):
    by: RunningPlugin
    it: T


class NameTable(dict[str, Offered[T]]):
    def __init__(self, noun: str) -> None:
        self._noun = noun

    def find(self, name: str) -> Offered[T]:
        if name not in self:
            raise UserError(
                f"There is no {self._noun} {name}.{did_you_mean(name, self)} "
                "Its plugin may be off, or have failed."
            )
        return self[name]

    def offered_by(self, loaded: RunningPlugin) -> dict[str, T]:
        return {name: each.it for name, each in self.items() if each.by is loaded}


class PluginIndex:
    def __init__(
        self, our_commands: Collection[str], is_our_tool: Callable[[str], bool], slots: Sequence[PluginSlot]
    ) -> None:
        self.commands = NameTable[checked.ReadyCommand]("command")
        self.tools = NameTable[checked.ReadyTool]("tool")
        self.actions = NameTable[checked.ReadyAction]("action")
        self.chat_types = NameTable[checked.ReadyChatType]("chat type")
        self.jobs = NameTable[JobDeclaration]("job")
        self.checks = NameTable[CheckDeclaration]("check")
        self.hooks: defaultdict[Hook, list[Offered[HookDeclaration]]] = defaultdict(list)
        self.broken_guards = [slot for slot in slots if slot.is_broken_guard]
        self._is_our_command, self._is_our_tool = our_commands.__contains__, is_our_tool
        self.states = tuple(self._add(slot, slot.loaded) if slot.loaded else slot.state for slot in slots)

    @property
    def all_loaded_or_failed(self) -> bool:
        return not any(state.status == "loading" for state in self.states)

    def _add(self, slot: PluginSlot, loaded: RunningPlugin) -> PluginState:
        """Index what a plugin offers, except names that are taken, and return its state."""
        contents, declared, clashes = loaded.contents, loaded.contents.declared, list[str]()

        def offer(
            table: NameTable[T], items: Iterable[tuple[str, T]], ours: Callable[[str], bool] = lambda _: False
        ) -> None:
            for name, item in items:
                if name in table or ours(name):
                    owner = f"the plugin {table[name].by.name}" if name in table else "Longwatch"
                    clashes.append(f"The name {name} belongs to {owner}, so this plugin's was left out.")
                else:
                    table[name] = Offered(loaded, item)

        offer(self.commands, ((each.shown.name, each) for each in contents.commands), self._is_our_command)
        offer(self.tools, ((each.spec.name, each) for each in contents.tools), self._is_our_tool)
        offer(self.actions, ((each.shown.name, each) for each in contents.actions))
        offer(self.chat_types, ((each.shown.name, each) for each in contents.chat_types))
        offer(self.jobs, ((f"{loaded.name}/{each.name}", each) for each in declared.jobs))
        offer(self.checks, ((f"{loaded.name}/{each.name}", each) for each in declared.checks))
        for hooked in declared.hooks:
            self.hooks[hooked.hook].append(Offered(loaded, hooked))
        return slot.state.but(
            faults=(*clashes, *slot.state.faults),
            commands=tuple(self.commands.offered_by(loaded)),
            tools=tuple(self.tools.offered_by(loaded)),
            jobs=tuple(self.jobs.offered_by(loaded)),
            hooks=tuple(dict.fromkeys(each.hook for each in declared.hooks)),
            actions=tuple(each.shown for each in self.actions.offered_by(loaded).values()),
            chat_types=tuple(each.shown for each in self.chat_types.offered_by(loaded).values()),
        )
