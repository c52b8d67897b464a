"""The base class of tools, what a call is given and returns, and the registry of tools.

The gate calls `access`, then `preview` if the user must be asked, then `run`. A tool raises UserError for
whatever the model should hear about and can try differently.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Final, Generic, Literal, NamedTuple, TypeVar

from pydantic import BeforeValidator, ConfigDict, JsonValue, model_validator
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json

from longwatch.changes.no_copy_prompt import Recording
from longwatch.core import tool_lists
from longwatch.core.access import Level
from longwatch.core.chats import Chat
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.messages import CallDisplay, CallStatus, CardKind, SeenFile, ToolCall, ToolSpec
from longwatch.core.permissions import Access, Effect
from longwatch.core.prompts import Question
from longwatch.core.record import JsonObject, Record
from longwatch.core.runs import Run
from longwatch.core.tool_lists import EVERY_SERVER, ToolCatalog, ToolList
from longwatch.mcp.requester import Requester
from longwatch.mcp.results import ResultFile
from longwatch.system.hostnames import DnsLookup
from longwatch.system.paths import expand_home, real_path


class ModelWritten(Record):
    """A record that is parsed from JSON which a model wrote."""

    ignored: ClassVar[frozenset[str]] = frozenset()
    """Keys that models add out of habit, and that are dropped."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls_and_ignored(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        return {
            name: value
            for name, value in given.items()
            if name not in cls.ignored and (value is not None or name in required)
        }


def _parse_if_string(value: object) -> object:
    return from_json(value.strip() or "{}") if isinstance(value, str) else value


AS_OBJECT: Final = BeforeValidator(_parse_if_string)
"""Accepts a nested object as a JSON string too, which models often send."""


class Arguments(ModelWritten):
    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class ToolContext:
    """What a tool may use during one call: its folder, chat and run, and ways to ask the user."""

    folder: Path
    seen: Mapping[str, SeenFile]
    """What the model knows of each file that it has read or written, by resolved path."""
    may_search: Callable[[Path], bool]
    """False for what a search must pass over: our own data, and paths that a rule guards."""
    ask: Callable[[Sequence[Question]], Awaitable[JsonValue]]
    tools: ToolList
    requester: Requester
    chat: Chat
    run: Run
    call: str
    environment: Mapping[str, str] = field(default_factory=dict)
    """The variables that plugins add for a command."""
    prelude: str = ""
    """Shell code from plugins, to run before a command."""
    hidden: tuple[str, ...] = ()
    """Texts that plugins want masked in live output and diffs."""
    may_run_unconfined: bool = False
    """Whether the user allowed this call knowing that the sandbox has stopped working."""
    recording: Recording = field(default_factory=Recording)
    known_contents: Callable[[Path], Awaitable[set[str]]] | None = None
    """Gives the digests of what the model knows without `read`, for the file at a resolved path."""
    _checked_paths: dict[str, Path] = field(default_factory=dict)
    _lookups: dict[str, DnsLookup] = field(default_factory=dict)

    @property
    def may_request_restart(self) -> bool:
        return self.tools.has_tool("request_restart") and self.run.access.is_at_least(Level.TRUSTED)

    def resolve(self, path: str) -> Path:
        """Return the real path.

        One that was checked for permission stays as it was then, whatever its links do.
        """
        if "\0" in path:
            raise UserError("A path cannot hold a NUL character.")
        return self._checked_paths.get(path) or real_path(path, self.folder)

    def file_access(self, tool: str, effect: Effect, path: str) -> Access:
        """Describe an access to a file, and pin its real path for `resolve`."""
        self._checked_paths.pop(path, None)
        resolved = self._checked_paths[path] = self.resolve(path)
        written = Path(os.path.normpath(self.folder / expand_home(path)))
        return Access(tool, effect, path=resolved, link=None if written == resolved else written)

    def lookup(self, host: str) -> DnsLookup:
        """Return this call's only look-up of the host, so that it connects to what the guards checked."""
        if host not in self._lookups:
            self._lookups[host] = DnsLookup(host)
        return self._lookups[host]

    def display_path(self, path: Path) -> str:
        """Return a resolved path as the model and the user see it: relative, if it is in the folder."""
        name = (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()
        return os.fsencode(name).decode(errors="backslashreplace")


@dataclass(frozen=True)
class Preview:
    """What a person is shown before they approve."""

    title: str
    detail: str
    diff: str | None = None
    basis: str = ""
    """Anything else that must be unchanged when the call runs."""


@dataclass(frozen=True)
class Output:
    """A tool's result, before it is masked, shortened and stored."""

    text: str
    status: CallStatus = CallStatus.OK
    summary: str = ""
    diff: str | None = None
    images: Sequence[ResultFile] = ()
    files: Sequence[ResultFile] = ()
    error: str = ""
    """A server's error message, to go before the text. The model gets it masked and shortened."""
    seen: Mapping[str, SeenFile] = field(default_factory=dict)
    worker: str | None = None

    @classmethod
    def unknown(cls, cause: str = "", *, error: str = "") -> "Output":
        advice = (
            "It may or may not have taken effect. Inspect what it would have changed before you repeat it."
        )
        text = f"{cause} This call's status is: outcome unknown. {advice}".lstrip()
        return cls(text, CallStatus.UNKNOWN, error=error)


class ToolAvailability(NamedTuple):
    """The facts about a run that decide which tools it is offered."""

    allowed: ToolList
    folder: Path
    has_skills: bool
    has_background: bool
    has_workers: bool
    is_worker: bool


A = TypeVar("A", bound=Arguments)


class Tool(ABC, Generic[A]):
    """Declares a tool and runs its calls. A subclass's docstring is its description for the model."""

    name: str
    arguments: type[A]
    summary: str
    """The template of a call's summary line. Its title ends before the first `{argument}`."""
    card: CardKind | None = None
    """What the window shows under the summary line."""
    effect: Effect = Effect.ACT
    """The permission class, by which a chat's mode allows a call or asks."""
    target: Literal["file", "folder", "command", "url"] | None = None
    """What rules are matched against. The argument for a file or a folder is `path`."""
    question: str = ""
    """The heading of a call's approval."""
    in_rules: bool = True
    """Whether a permission rule can name it."""
    listed: Literal["by_name", "with_plugins", "never"] = "by_name"
    """How tool lists name it: among the built-in tools, among the plugins' tools, or not at all."""
    comes_with: str | None = None
    """The tool whose entry in a list brings this one, which then has no entry of its own."""
    groups: tuple[str, ...] = ()
    hint: str = ""
    """The tooltip of its box in a tool list."""
    outside: Literal["always", "never", "in_sandbox", "without_own_shell"] = "always"
    """When an outside agent, which has tools of its own, is offered this one."""
    repeatable: bool = False
    """Whether it may run beside others, and again after a crash: it only reads, or finds what it began."""
    runs_a_command: bool = False
    """Whether it changes files only through a command started with `context.recording.listener`."""

    @cached_property
    def spec(self) -> ToolSpec:
        description = " ".join((self.__doc__ or "").split())
        return ToolSpec(name=self.name, description=description, input_schema=schema_of(self.arguments))

    def specs(self, run: ToolAvailability) -> list[ToolSpec]:
        """Return what the run's model is told of this tool: nothing, if it is not offered."""
        return [self.spec] if self._is_on_tool_list(run.allowed) and self.is_offered(run) else []

    def is_offered(self, run: ToolAvailability) -> bool:
        """Say whether the run has a use for this tool now, given that its tool list allows it."""
        return True

    def is_allowed(self, arguments: A, allowed: ToolList) -> bool:
        """Say whether a run's tool list admits this call."""
        return self._is_on_tool_list(allowed)

    def _is_on_tool_list(self, allowed: ToolList) -> bool:
        return allowed.has_tool(self.name) or allowed.has_tool(self.comes_with or self.name)

    def from_alias(self, call: ToolCall) -> ToolCall | None:
        """Return the call of this tool that a call by another name means, if it means one."""
        return None

    def hook_arguments(self, arguments: A) -> JsonObject:
        """Return the arguments as plugins' hooks see them."""
        return arguments.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def apply_hook_change(self, arguments: A, shown: JsonObject) -> JsonObject:
        """Return the whole arguments, after a hook has changed those that it sees."""
        return shown

    async def access(self, arguments: A, context: ToolContext) -> Access:
        """Return what the call wants to do, for the permission check."""
        if self.target in ("file", "folder"):
            return context.file_access(self.name, self.effect, vars(arguments)["path"])
        return Access(self.name, self.effect)

    async def preview(self, arguments: A, context: ToolContext) -> Preview:
        """Return what the user is shown when asked to approve the call."""
        question = self.question or f"Use {self.name}?"
        return Preview(question, arguments.model_dump_json(indent=2, exclude_defaults=True))

    @abstractmethod
    async def run(self, arguments: A, context: ToolContext) -> Output:
        """Do the call. When cancelled, a tool that knows how far it got returns that instead of raising."""


def schema_of(arguments: type[Arguments]) -> JsonObject:
    schema = arguments.model_json_schema(schema_generator=_WithoutTitles)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


class _WithoutTitles(GenerateJsonSchema):
    """Leaves titles out of a schema: they repeat the names and would cost tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Toolbox:
    """The registry of built-in and plugin tools, which decides what a run is offered."""

    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config
        self._built_in: dict[str, Tool[Any]] = {}
        self._from_plugins: Mapping[str, Tool[Any]] = {}
        self._displays: dict[str, CallDisplay] = {}
        self.built_in_catalog = ToolCatalog()

    def add(self, *tools: Tool[Any]) -> None:
        """Register built-in tools. Tool lists show them in this order."""
        self._built_in |= {tool.name: tool for tool in tools}
        self.built_in_catalog = catalog = _catalog_of(list(self._built_in.values()))
        for tool in tools:
            # A tool with no entry of its own, such as a message to a crew, may set a worker to work.
            may_start_workers = tool.card == "worker" or tool.name not in catalog.entries
            display = CallDisplay(summary=tool.summary, card=tool.card, may_start_workers=may_start_workers)
            self._displays[tool.name] = display

    def set_plugin_tools(self, tools: Mapping[str, Tool[Any]]) -> None:
        self._from_plugins = tools

    @property
    def catalog(self) -> ToolCatalog:
        return self.built_in_catalog.but(added=(*self.built_in_catalog.added, *self._from_plugins))

    def is_reserved(self, name: str) -> bool:
        """Say whether no plugin's tool may have this name."""
        name = name.lower()
        return name in self._built_in or name in self.built_in_catalog.groups or name.startswith("mcp_")

    def find(self, name: str) -> Tool[Any] | None:
        return self._built_in.get(name) or self._from_plugins.get(name)

    def for_journal(self, call: ToolCall) -> ToolCall:
        """Return the call as it is stored: with its summary template, if its tool is a plugin's."""
        tool = self._from_plugins.get(call.name)
        return call.but(summary_template=tool.summary or None) if tool else call

    def for_clients(self, call: ToolCall) -> ToolCall:
        """Return the call as the front ends get it: with its summary line and card, if its tool is ours."""
        return call.but(display=self._displays.get("mcp_call" if "__" in call.name else call.name))

    def tool_list(self, entries: Sequence[str] | None) -> ToolList:
        """Expand the groups and saved lists among the entries."""
        return ToolList.of(entries, self._config(), self.catalog)

    def validate_tool_list(self, entries: Sequence[str] | None) -> tuple[str, ...] | None:
        """Return a tool list that a user gave, or raise if it names something unknown."""
        return tool_lists.validate(entries, self._config(), self.catalog)

    def offered(self, run: ToolAvailability) -> list[ToolSpec]:
        """Return what the model is told of the tools that the run may use. Aliases come last."""
        tools = {**self._built_in, **self._from_plugins}
        names = dict.fromkeys([*self.built_in_catalog.entries, *tools])
        specs = (spec for name in names for spec in tools[name].specs(run))
        return sorted(specs, key=lambda spec: spec.name not in tools)

    def resolve_alias(self, call: ToolCall) -> ToolCall:
        """Return the call that is meant, if it uses another name for one of the tools."""
        return next(filter(None, (tool.from_alias(call) for tool in self._built_in.values())), call)


def _catalog_of(tools: Sequence[Tool[Any]]) -> ToolCatalog:
    listed = [tool for tool in tools if tool.listed == "by_name" and not tool.comes_with]
    entries = {tool.name: tool.hint for tool in listed}
    names = (group for tool in listed for group in tool.groups)
    groups = {group: tuple(tool.name for tool in listed if group in tool.groups) for group in names}
    return ToolCatalog(
        entries=entries,
        added=tuple(tool.name for tool in tools if tool.listed == "with_plugins"),
        groups={"all": (*entries, EVERY_SERVER), **groups, "none": ()},
        in_rules=tuple(tool.name for tool in tools if tool.in_rules),
    )
