"""The shape of config.toml, and the settings that clients are shown, which never include a key."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from longwatch.core.access import Level
from longwatch.core.models import LOCAL, AgentKind, Api, Effort
from longwatch.core.permissions import Mode, Rule
from longwatch.core.record import JsonObject, Record
from longwatch.core.sandbox import Package


def _matching(pattern: str, problem: str) -> AfterValidator:
    """Return a validator that refuses a text, with this message, unless all of it matches the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(problem)
        return text

    return AfterValidator(check)


def web_address(url: str) -> str:
    """Return the URL if it is a valid HTTP or HTTPS address, or raise ValueError."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("should be an address that starts with http:// or https://")
    try:
        _ = parts.port
    except ValueError:
        raise ValueError("its port should be a number up to 65535") from None
    return url


def _check_url_template(url: str) -> str:
    """Check a URL, unless it has variables: then it is checked once they are filled in."""
    return url if "${" in url else web_address(url)


_WHOLE_PATH = _matching(r"(?s)(~|[/\\]|[A-Za-z]:[/\\]).*", "should be a whole path, from the root or from ~")
_VARIABLE = _matching(r"[A-Za-z_]\w*", "should be the name of an environment variable, not the key itself")
_IMAGE = _matching(
    r"[A-Za-z0-9][A-Za-z0-9._:/@-]*", "should be the name of an image, such as debian:stable-slim"
)

HttpTransport = Literal["auto", "http", "sse"]
Exposure = Literal["search", "direct"]
Name = Annotated[
    str,
    _matching(r"(?!.*__)\w[\w.-]*", "a name may hold letters, digits, dots, dashes and single underscores"),
]
Model = Annotated[str, _matching(r"[^/]+/.+", "should be written as provider/name")]
WebAddress = Annotated[str, AfterValidator(web_address)]


class Provider(Record):
    api: Api = "openai"
    """The protocol. `openai` is chat completions."""
    base_url: WebAddress | None = None
    """Left out, it is the address of the API's maker."""
    api_key_env: Annotated[str, _VARIABLE] | None = None
    """The variable that holds the key. Left out, the key is the stored one, if any."""
    context_window: int | None = Field(default=None, gt=0)
    """In tokens, for all of its models, in place of what is known of them."""


class Local(Record):
    models: dict[str, str] = Field(default_factory=dict)
    """The path of a GGUF file for each name."""
    context_window: int = Field(default=16384, ge=512)
    """The most that a local model is given. One that was trained on less gets less."""


class Agent(Record):
    """Another program that does a whole turn by itself. It is chosen like a model: `NAME/default`."""

    kind: AgentKind
    """The protocol."""
    command: str | None = None
    """Its program. Left out for Claude Code, it is `claude`."""
    args: tuple[str, ...] = ()
    """The command's arguments."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables that it is given."""
    sandbox: bool = True
    """Whether it runs in the folder's sandbox, where there is one. It has the network there."""
    login: tuple[str, ...] | None = None
    """Where it keeps its login and its sessions, which it may change from inside the sandbox."""

    @model_validator(mode="after")
    def _require_acp_command(self) -> Self:
        if self.kind == "acp" and not self.command:
            raise ValueError("needs a command")
        return self


class OAuth(Record):
    """For a server whose sign-in does not let apps register themselves."""

    client_id: str | None = None
    """The id that you registered, or the https address of a client metadata document."""
    client_secret: str | None = None
    """The secret that goes with the id."""
    issuer: WebAddress | None = None
    """The only authorization server that is given the id and the secret."""
    scopes: tuple[str, ...] | None = None
    """What to ask for, in place of what the server suggests."""
    callback_port: int | None = Field(default=None, gt=0, lt=65536)
    """The port that the browser comes back to, if you had to register one."""


class McpServer(Record):
    command: str | None = None
    """The program of a server that speaks over stdio. Give this or `url`."""
    args: tuple[str, ...] = ()
    """The command's arguments."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables that the command is given."""
    cwd: str | None = None
    """Where the command starts."""
    url: Annotated[str, AfterValidator(_check_url_template)] | None = None
    """The address of a server that speaks over HTTP."""
    transport: HttpTransport = "auto"
    """`auto` tries streamable HTTP, and then SSE."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Sent with each request."""
    oauth: OAuth = OAuth()
    enabled: bool = True
    """Whether it is started."""
    folder: str | None = None
    """Only chats in this folder get the server. It is also where the command starts, unless `cwd` is set."""
    sandbox: bool = False
    """Whether the command runs in the sandbox of its `folder`, or with none, of an empty one."""
    expose: Exposure = "search"
    """Whether the model searches for its tools, or is offered each in every request."""
    disabled_tools: tuple[str, ...] = ()
    """Tools that the model is not given."""
    connect_timeout: float = Field(default=30, gt=0, allow_inf_nan=False)
    """In seconds."""
    call_timeout: float = Field(default=60, gt=0, allow_inf_nan=False)
    """In seconds with no progress."""
    imported: str | None = None
    """Which entry of another app it came from, so that it is known again after a rename or an edit."""

    @model_validator(mode="after")
    def _require_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a command or a url")
        if self.sandbox and self.url:
            raise ValueError("only a server with a command can be put in the sandbox")
        return self


class Permissions(Record):
    mode: Mode = Mode.ASK
    """What the agent may do unasked in a new chat."""
    rules: tuple[Rule, ...] = ()


class Runs(Record):
    at_once: int = Field(default=8, ge=1, le=1000)
    """How many background runs work at the same time."""
    keep_awake: bool = False
    """Whether the computer is kept from sleeping while a run works."""


class Changes(Record):
    keep_mib: int = Field(default=2048, ge=1)
    """Past this size, changes that are older than 7 days go. Also the most that is copied of a folder."""


class Sandbox(Record):
    engine: Literal["auto", "none", "bubblewrap", "podman", "docker"] = "auto"
    """What confines commands."""
    network: bool = False
    """Whether commands have the network in every folder."""
    image: Annotated[str, _IMAGE] = "debian:stable-slim"
    """What a container is made from."""
    packages: tuple[Package, ...] = ()
    """Installed in every folder's container."""
    memory_mib: int = Field(default=4096, ge=16)
    """The most that a container may use."""
    processes: int = Field(default=2048, ge=16)
    """The most that may run in a container."""


class Config(Record):
    model: Model | None = None
    """For new chats, as `provider/name`."""
    fallback_models: tuple[Model, ...] = ()
    """Tried in turn after a rate limit, an overload or a network fault."""
    effort: Effort = Effort.DEFAULT
    """How hard the model reasons in a new chat."""
    providers: dict[Name, Provider] = Field(default_factory=dict)
    local: Local = Local()
    agents: dict[Name, Agent] = Field(default_factory=dict)
    trusted_folders: tuple[str, ...] = ()
    """Those, with all that is in them, whose own settings and hooks an outside agent may load."""
    shared_folders: tuple[Annotated[str, _WHOLE_PATH], ...] = ()
    """Those, with all that is in them, in which a [member](access.md) may work."""
    mcp: dict[Name, McpServer] = Field(default_factory=dict)
    permissions: Permissions = Permissions()
    runs: Runs = Runs()
    tool_lists: dict[Name, tuple[str, ...]] = Field(default_factory=dict)
    """Lists of tools by name, which runs and roles can use."""
    sandbox: Sandbox = Sandbox()
    changes: Changes = Changes()
    plugins: dict[str, JsonObject] = Field(default_factory=dict)
    """For each plugin by name: `enabled`, and whatever settings it declares."""

    @property
    def sources(self) -> list[str]:
        """The names that can stand before the slash in a model's name: providers, agents and `local`."""
        return [*self.providers, *self.agents, *[LOCAL] * bool(self.local.models)]

    @model_validator(mode="before")
    @classmethod
    def _reject_nul_characters(cls, table: object) -> object:
        if place := next(_find_nul_characters(table), None):
            raise ValueError(f"{'.'.join(place)}: holds a NUL character")
        return table

    @model_validator(mode="after")
    def _reject_agent_named_as_provider(self) -> Self:
        if shared := self.agents.keys() & {*self.providers, LOCAL}:
            raise ValueError(f"agents.{min(shared)}: a provider has that name")
        return self


def _find_nul_characters(value: object, *place: str) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict | list | tuple):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_nul_characters(each, *place, str(key))
    elif isinstance(value, str) and "\0" in value:
        yield place


KeyStore: TypeAlias = Literal["keyring", "file"]
KeyringState: TypeAlias = Literal["unlocked", "locked", "missing"]
KeySource: TypeAlias = Literal["environment", "keyring", "file", "none"]


class Settings(Record):
    config: Config
    """The last version of the file that could be read."""
    path: str
    home: str
    """The user's home on the runtime's machine, for showing paths with `~`."""
    zone: str
    """The runtime's time zone, such as `Europe/Oslo`."""
    problem: str | None = None
    """Why the file cannot be read now. While this is set, nothing is saved and no turn starts."""
    warnings: tuple[str, ...] = ()
    added_tools: tuple[str, ...] = ()
    """The tools that a tool list can name beside the built-in ones."""

    def seen_by(self, access: Level) -> "Settings":
        """Return the settings that this level may see. Only the owner gets all, as they may hold secrets."""
        if access is Level.OWNER:
            return self
        config = self.config
        shared = Config(
            model=config.model, effort=config.effort, permissions=Permissions(mode=config.permissions.mode)
        )
        return self.but(config=shared, warnings=())


class Keys(Record):
    keyring: bool
    """Whether this system has a keyring that works."""
    file: str
    sources: dict[str, KeySource]
    """Where each provider's key is kept."""
    locked: bool = False
    """Whether the system has a keyring that is locked."""
    pending_deletions: tuple[str, ...] = ()
    """Removed keys and secrets that are still in the keyring. They are deleted when it next opens."""


class FoundProvider(Record):
    """A key in the environment, or a model server on this computer."""

    name: str
    label: str
    provider: Provider
