"""The methods for providers, their keys and their models, and for what models cost."""

from pydantic import Field

from longwatch.core.access import Level
from longwatch.core.config import FoundProvider, Keys, KeyStore, Name, Provider, Settings
from longwatch.core.models import Download, ModelInfo, Suggestion
from longwatch.core.usage import Spending
from longwatch.rpc.requests import Mutation, Request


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


class SaveProvider(Mutation[Settings]):
    """Add or change a provider. With no key given, the stored one stays."""

    method = "providers.save"
    needs = Level.OWNER
    name: Name
    provider: Provider
    key: str | None = None
    store: KeyStore = "keyring"


class RemoveProvider(Mutation[Settings]):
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


class AddLocalModel(Mutation[ModelInfo]):
    """Add a GGUF file that is on the runtime's disk."""

    method = "local.add"
    needs = Level.OWNER
    path: str


class RemoveLocalModel(Mutation[Settings]):
    """Forget a local model. Its file is deleted only if Longwatch downloaded it."""

    method = "local.remove"
    needs = Level.OWNER
    name: str


class StartDownload(Mutation[Download]):
    """Start or resume a download from Hugging Face. When it is done, the file is a local model."""

    method = "local.download"
    needs = Level.OWNER
    repository: str
    file: str


class StopDownload(Mutation[None]):
    """Pause a download, or with `discard`, cancel it and delete what has arrived."""

    method = "local.stop_download"
    needs = Level.OWNER
    repository: str
    file: str
    discard: bool = False


class GetSpending(Request[Spending]):
    """Get the tokens and the cost by day and model, for the days up to the runtime's today."""

    method = "usage.get"
    needs = Level.MEMBER
    days: int = Field(default=30, ge=1, le=3660)
