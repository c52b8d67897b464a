"""Models and the providers that serve them."""

from enum import StrEnum
from typing import Final, Literal, TypeAlias

from longwatch.core.errors import UserError
from longwatch.core.record import Record

Api: TypeAlias = Literal["openai", "openai-responses", "anthropic", "google"]
AgentKind: TypeAlias = Literal["claude-code", "acp"]

LOCAL: Final = "local"
"""The provider name of the built-in llama.cpp engine."""
DEFAULT: Final = "default"
"""The model that an outside agent would pick by itself."""


class Effort(StrEnum):
    DEFAULT = "default"
    OFF = "off"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    MAX = "max"


class Capabilities(Record):
    """What an outside agent can do."""

    resume: bool = False
    """Whether the agent resumes its own session. If not, it is sent the transcript at each turn."""
    mcp: bool = False
    steering: bool = False
    """Whether it takes a message in mid-turn. If not, the message waits for the end of the turn."""
    images: bool = False
    cost: bool = False
    """Whether it says what a turn cost."""
    own_shell: bool = True
    """If false, the agent uses Longwatch's shell tool, and so gets only the folder's grants."""
    efforts: tuple[Effort, ...] = ()
    models: tuple[str, ...] = ()
    """The models that the agent listed when it last ran."""


class AgentInfo(Record):
    kind: AgentKind
    capabilities: Capabilities
    grants: tuple[str, ...] | None = None
    """What it gets in a sandbox beyond what the folder has, in words. None if it is kept out of any."""


class ModelInfo(Record):
    id: str
    """`provider/name`."""
    context_window: int | None = None
    efforts: tuple[Effort, ...] = ()
    """Empty when the model has no such setting."""
    tools: bool = True
    images: bool = True
    pdfs: bool = False
    """Whether it takes a PDF as it is."""
    agent: AgentInfo | None = None
    """Set if it is an outside agent."""


class Preset(Record):
    name: str
    label: str
    api: Api
    base_url: str
    key_variables: tuple[str, ...] = ()
    """Where its key is usually kept. Empty for a server on this computer, which needs none."""


PRESETS: Final = (
    Preset(
        name="anthropic",
        label="Anthropic",
        api="anthropic",
        base_url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY",),
    ),
    Preset(
        name="openai",
        label="OpenAI",
        api="openai-responses",
        base_url="https://api.openai.com/v1",
        key_variables=("OPENAI_API_KEY",),
    ),
    Preset(
        name="google",
        label="Google",
        api="google",
        base_url="https://generativelanguage.googleapis.com",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    Preset(
        name="openrouter",
        label="OpenRouter",
        api="openai",
        base_url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
    ),
    Preset(name="ollama", label="Ollama", api="openai", base_url="http://127.0.0.1:11434/v1"),
    Preset(name="lmstudio", label="LM Studio", api="openai", base_url="http://127.0.0.1:1234/v1"),
    Preset(name="llamacpp", label="llama.cpp server", api="openai", base_url="http://127.0.0.1:8080/v1"),
)


class Suggestion(Record):
    """A GGUF file on Hugging Face that is small and good at tool calls."""

    label: str
    repository: str
    file: str
    size: int
    fits: bool
    """Whether it runs in the memory that is free now."""
    recommended: bool


class Download(Record):
    repository: str
    file: str
    state: Literal["running", "paused", "failed", "done"]
    received: int = 0
    total: int | None = None
    error: str | None = None
    model: str | None = None
    """`local/name`, once it is done."""


def split_model(model: str) -> tuple[str, str]:
    """Split `provider/name` at the first slash. The name may hold more slashes."""
    provider, _, name = model.partition("/")
    if not provider or not name:
        raise UserError(f"A model is written as provider/name, and {model!r} is not.")
    return provider, name
