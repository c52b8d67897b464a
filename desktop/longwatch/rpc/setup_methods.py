"""The methods for settings, models and the runtime's disk."""

from typing import Literal

from longwatch.core.access import Level
from longwatch.core.config import Name, Provider
from longwatch.core.models import Download, Effort, ModelInfo, Suggestion
from longwatch.core.permissions import Mode, Rule
from longwatch.core.record import Record
from longwatch.core.sandbox import Engine
from longwatch.core.settings import FoundProvider, Keys, KeyStore, Settings
from longwatch.rpc.requests import Change, Request


class GetSettings(Request[Settings]):
    """Get the settings, after looking whether config.toml has changed."""

    method = "settings.get"
    needs = Level.MEMBER


class SetDefaults(Change[Settings]):
    """Set what new chats start with, the fallback models, the sandbox's engine, and the `[runs]` table."""

    method = "settings.defaults"
    needs = Level.OWNER
    model: str | None = None
    mode: Mode | None = None
    effort: Effort | None = None
    fallback_models: tuple[str, ...] | None = None
    runs_at_once: int | None = None
    keep_awake: bool | None = None
    sandbox_engine: Engine | Literal["auto"] | None = None


class SaveToolList(Change[Settings]):
    """Save a tool list under a name, which other lists and runs can then use."""

    method = "tool_lists.save"
    needs = Level.OWNER
    name: Name
    tools: tuple[str, ...]


class RemoveToolList(Change[Settings]):
    """Remove a saved tool list. A run that names it fails as `tools_invalid`."""

    method = "tool_lists.remove"
    needs = Level.OWNER
    name: str


class AddRule(Change[Settings]):
    """Save a permission rule."""

    method = "rules.add"
    needs = Level.OWNER
    rule: Rule


class RemoveRule(Change[Settings]):
    """Remove a permission rule."""

    method = "rules.remove"
    needs = Level.OWNER
    rule: Rule


class ShareFolder(Change[Settings]):
    """Let members work in a folder and all that is in it, or stop letting them."""

    method = "folders.share"
    needs = Level.OWNER
    folder: str
    shared: bool = True


class GetKeys(Request[Keys]):
    """Say where each provider's key is kept, and whether the keyring works, is locked or is missing."""

    method = "providers.keys"
    needs = Level.OWNER


class UnlockKeyring(Request[None]):
    """Show the keyring's unlock dialog on the runtime's machine and wait. Fails if it is cancelled."""

    method = "keyring.unlock"
    needs = Level.OWNER


class DiscoverProviders(Request[tuple[FoundProvider, ...]]):
    """Look for keys in the runtime's environment and for model servers on their usual loopback ports."""

    method = "providers.discover"
    needs = Level.OWNER


class CheckProvider(Request[tuple[ModelInfo, ...]]):
    """Test a connection without saving it, and list its models. With no key given, the stored one is used."""

    method = "providers.check"
    needs = Level.OWNER
    name: Name
    provider: Provider
    key: str | None = None


class SaveProvider(Change[Settings]):
    """Add or change a provider. With no key given, the stored one stays."""

    method = "providers.save"
    needs = Level.OWNER
    name: Name
    provider: Provider
    key: str | None = None
    store: KeyStore = "keyring"


class RemoveProvider(Change[Settings]):
    """Remove a provider and its stored key."""

    method = "providers.remove"
    needs = Level.OWNER
    name: str


class ListModels(Request[tuple[ModelInfo, ...]]):
    """Ask a provider for its models. The provider `local` lists the GGUF files that were added."""

    method = "models.list"
    needs = Level.MEMBER
    provider: str


class GetModel(Request[ModelInfo]):
    """Say what a model can do."""

    method = "models.get"
    needs = Level.MEMBER
    model: str


class SuggestLocalModels(Request[tuple[Suggestion, ...]]):
    """Suggest models to download, by the memory that is free."""

    method = "local.suggest"
    needs = Level.OWNER


class AddLocalModel(Change[ModelInfo]):
    """Add a GGUF file that is on the runtime's disk."""

    method = "local.add"
    needs = Level.OWNER
    path: str


class RemoveLocalModel(Change[Settings]):
    """Forget a local model. Its file is deleted only if Longwatch downloaded it."""

    method = "local.remove"
    needs = Level.OWNER
    name: str


class StartDownload(Change[Download]):
    """Start or resume a download from Hugging Face. When it is done, the file is a local model."""

    method = "local.download"
    needs = Level.OWNER
    repository: str
    file: str


class StopDownload(Change[None]):
    """Pause a download, or with `discard`, cancel it and delete what has arrived."""

    method = "local.stop_download"
    needs = Level.OWNER
    repository: str
    file: str
    discard: bool = False


class Listing(Record):
    path: str
    parent: str | None
    folders: tuple[str, ...]
    files: tuple[str, ...]
    """Both hold whole paths, sorted by name."""


class ListFolder(Request[Listing]):
    """List a folder on the runtime's disk: its folders, and with a `suffix`, the files that end in it."""

    method = "folders.list"
    needs = Level.OWNER
    path: str = "~"
    suffix: str | None = None
