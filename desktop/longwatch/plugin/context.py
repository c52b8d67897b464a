"""What each of a plugin's functions gets as its first argument. Use it from the plugin's own event loop."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, overload

from longwatch.plugin.values import Finished, Message, Option, Report, Restarted, Run

T = TypeVar("T")


class UI(Protocol):
    """A question that is dismissed, times out or has its run stopped gives None, or from `confirm`, False."""

    @overload
    async def select(
        self,
        title: str,
        options: Sequence[str | Option],
        *,
        many: Literal[False] = False,
        detail: str = "",
        timeout: float | None = None,
    ) -> str | None: ...

    @overload
    async def select(
        self,
        title: str,
        options: Sequence[str | Option],
        *,
        many: Literal[True],
        detail: str = "",
        timeout: float | None = None,
    ) -> list[str] | None: ...

    async def confirm(self, title: str, *, detail: str = "", timeout: float | None = None) -> bool: ...

    async def input(
        self,
        title: str,
        *,
        default: str = "",
        multiline: bool = False,
        secret: bool = False,
        detail: str = "",
        timeout: float | None = None,
    ) -> str | None:
        """A secret answer is never stored."""

    def progress(self, done: float, total: float | None = None, message: str = "") -> None:
        """It shows until the function returns."""

    def notify(self, text: str, level: Literal["info", "success", "warning", "error"] = "info") -> None: ...

    def status(self, text: str | None, *, tooltip: str = "", priority: int = 0, key: str = "") -> None:
        """Set a segment of the status bar, or with None remove it. The lowest priority is hidden first."""


class Storage(Protocol):
    """JSON values of up to 1 MiB each. A value is on disk when `set` returns."""

    async def get(self, key: str, default: Any = None) -> Any: ...

    async def set(self, key: str, value: Any) -> None:
        """None removes the key."""

    async def keys(self) -> list[str]: ...


class Secrets(Protocol):
    """Kept in the keyring, or with none, the private key file. A locked keyring raises `PluginError`."""

    async def get(self, name: str) -> str | None: ...

    async def set(self, name: str, value: str | None) -> None:
        """None removes it."""

    def mask(self, text: str) -> str:
        """The text without any key or secret that Longwatch knows."""


class Context(Protocol):
    @property
    def ui(self) -> UI: ...

    @property
    def storage(self) -> Storage: ...

    @property
    def secrets(self) -> Secrets: ...

    @property
    def chat(self) -> str | None:
        """The id of the chat that this is about, if there is one."""

    @property
    def folder(self) -> Path | None:
        """That chat's folder."""

    @property
    def project(self) -> Path | None:
        """The folder that the user chose for the chat, also in a worktree or a worker. None if none was."""

    @property
    def run(self) -> Run | None: ...

    @property
    def config_folder(self) -> Path:
        """Where config.toml is."""

    @property
    def data_folder(self) -> Path:
        """A folder for this plugin's own files."""

    @property
    def private_paths(self) -> Sequence[Path]:
        """The runtime's socket, then the folder with its journal and keys."""

    def config(self, shape: type[T]) -> T:
        """The plugin's table in config.toml, as the class that it gave `Plugin`."""

    def spawn(self, task: Callable[["Context"], Awaitable[object]]) -> None:
        """Run a function in the background, with a context of its own, until the plugin is unloaded."""

    async def execute(
        self,
        *command: str,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: str = "",
        timeout: float | None = None,
    ) -> Finished:
        """Run a program on this computer. All that it starts ends with it, or when the caller is stopped."""

    async def request_restart(
        self, reason: str, *, packages: Sequence[str] = (), mounts: Sequence[str] = (), network: bool = False
    ) -> Restarted:
        """Ask the user to restart the sandbox of the chat's folder with these, and wait for the outcome."""

    async def spawn_agent(
        self,
        role: str,
        task: str,
        *,
        background: bool = False,
        output_schema: Mapping[str, Any] | None = None,
        share_context: bool = False,
    ) -> Report:
        """Start a worker under this run, and wait for its end unless it is in the background."""

    async def steering(self) -> list[Message]:
        """In a chat that the plugin answers: the messages sent to steer it since this was last called."""
