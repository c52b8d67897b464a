"""What models can do, and asking a provider about them. It uses plain HTTP, so a list loads no SDK."""

import asyncio
import contextlib
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final

from pydantic import JsonValue

from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.backends.json_values import as_list, as_object
from longwatch.backends.provider_errors import (
    ProviderFailure,
    describe_network_error,
    error_message_in,
    parse_retry_after,
)
from longwatch.core.models import Effort, ModelInfo
from longwatch.core.record import JsonObject

if TYPE_CHECKING:
    import httpx2

LEVELS: Final = (Effort.LOW, Effort.MEDIUM, Effort.HIGH, Effort.MAX)


@dataclass(frozen=True)
class Abilities:
    """What a model supports, as its provider lists it and as its refusals show."""

    context_window: int | None = None
    efforts: tuple[Effort, ...] | None = None
    """None while they are unknown."""
    tools: bool = True
    images: bool = True
    pdfs: bool = False
    reasoning_summaries: bool = True
    consecutive_user_messages: bool = True
    """Whether one user message may follow another."""

    def as_info(self, model: str) -> ModelInfo:
        return ModelInfo(
            id=model,
            context_window=self.context_window,
            efforts=self.efforts or (),
            tools=self.tools,
            images=self.images,
            pdfs=self.pdfs,
        )

    def after_refusal(self, message: str) -> "Abilities":
        """Return these abilities without the one that a provider's error message denies, if any."""
        if re.search(_NO_TOOLS, message, re.IGNORECASE):
            return replace(self, tools=False)
        if re.search(_NO_IMAGES, message, re.IGNORECASE):
            return replace(self, images=False, pdfs=False)
        if self.pdfs and re.search(_ABOUT_PDFS, message, re.IGNORECASE):
            return replace(self, pdfs=False)
        if re.search(r"verified to generate reasoning summaries", message):
            return replace(self, reasoning_summaries=False)
        if re.search(r"roles must alternate", message):
            return replace(self, consecutive_user_messages=False)
        return self


_TOOLS: Final = r"(tools|tool[ _](use|calling|calls)|function[ _]calling)"
_NO_TOOLS: Final = (
    rf"(not support|no endpoints found that support) {_TOOLS}"
    rf"|{_TOOLS}\W* (is|are) not (supported|enabled)"
    r"|requires --(jinja|enable-auto-tool-choice)"
)
_ABOUT_PDFS: Final = r"\b(pdf|document|file_data|input_file|file (content|inputs?|type))\b|[`'\"]file[`'\"]"
_NO_IMAGES: Final = (
    r"(not support|no endpoints found that support) (image|vision|multimodal)"
    r"|images?( inputs?)? (is|are) not supported|image_url is only supported|unknown variant .image_url"
    r"|not a multimodal model|required for image input"
)


_SECONDS: Final = 15.0
LOOKUP_SECONDS: Final = 5.0
_NOT_FOR_CHAT: Final = re.compile(
    r"embed|rerank|moderation|whisper|transcribe|dall-e|realtime|imagen|^(sora|veo|babbage|davinci)"
    r"|\b(tts|audio|image|turbo-instruct)\b",
    re.IGNORECASE,
)
_WINDOW_FIELDS: Final = (
    "context_length",
    "context_window",
    "max_context_length",
    "max_model_len",
    "max_input_tokens",
    "inputTokenLimit",
)


class ModelCatalog:
    """Asks one provider about its models. A request that fails raises ProviderFailure."""

    def __init__(self, endpoint: ProviderEndpoint, client: "httpx2.AsyncClient") -> None:
        self.endpoint = endpoint
        self._client = client
        self._root = endpoint.url.removesuffix("/v1")

    async def fetch_chat_models(self) -> dict[str, Abilities]:
        paths = {"anthropic": "/v1/models?limit=1000", "google": "/v1beta/models?pageSize=1000"}
        match await self.fetch_json(self.endpoint.url + paths.get(self.endpoint.api, "/models")):
            case {"data": list(entries)} | {"models": list(entries)} | list(entries):
                objects = map(as_object, entries)
                return {name: _listed_abilities(each) for each in objects if (name := _chat_model_name(each))}
            case {"data": None}:  # Ollama, before any model is pulled.
                return {}
            case _:
                raise ProviderFailure(200, "")

    async def abilities(self, model: str) -> Abilities | None:
        """Look up what a model can do. None if the provider does not say in time."""
        # A server with no list may still answer, and if it cannot, the reply will say why.
        with contextlib.suppress(ProviderFailure, TimeoutError):
            async with asyncio.timeout(LOOKUP_SECONDS):
                if self.endpoint.is_preset("ollama"):
                    shown = await self.fetch_json(f"{self._root}/api/show", {"model": model})
                    return _ollama_abilities(as_object(shown))
                return (await self.fetch_chat_models()).get(model, Abilities())
        return None

    async def fetch_loaded_window(self, model: str) -> int | None:
        """Return the context window that Ollama or LM Studio gave a model, often far below its limit."""
        if self.endpoint.is_preset("ollama"):
            for running in _objects_under(await self.fetch_json(f"{self._root}/api/ps"), "models"):
                if running.get("name") in (model, f"{model}:latest"):
                    return _listed_abilities(running).context_window
        elif self.endpoint.is_preset("lmstudio"):
            for entry in _objects_under(await self.fetch_json(f"{self._root}/api/v1/models"), "models"):
                for instance in _objects_under(entry, "loaded_instances"):
                    if instance.get("id") == model and isinstance(config := instance.get("config"), dict):
                        return _listed_abilities(config).context_window
        return None

    async def verify_key(self) -> None:
        """Make a request that needs the key, since many compatible servers list their models for anyone."""
        if self.endpoint.is_preset("openrouter"):
            await self.fetch_json(f"{self.endpoint.url}/key")
        elif self.endpoint.api == "openai":
            try:
                # Nothing is generated or billed for this, and the key is judged before the body is.
                await self.fetch_json(f"{self.endpoint.url}/chat/completions", {})
            except ProviderFailure as failure:
                if failure.status == 401:
                    raise

    async def fetch_json(self, url: str, body: JsonObject | None = None) -> JsonValue:
        import httpx2

        try:
            method = "GET" if body is None else "POST"
            response = await self._client.request(method, url, json=body, timeout=_SECONDS)
        except httpx2.HTTPError as error:
            raise ProviderFailure(None, describe_network_error(error)) from None
        answer: JsonValue = response.text
        with contextlib.suppress(ValueError):
            answer = response.json()
        if not response.is_success:
            wait = parse_retry_after(response.headers.get("retry-after"))
            raise ProviderFailure(response.status_code, error_message_in(answer), retry_after=wait)
        return answer


def _objects_under(answer: JsonValue, key: str) -> list[JsonObject]:
    return [as_object(each) for each in as_list(as_object(answer).get(key))]


def _chat_model_name(entry: JsonObject) -> str | None:
    match entry:
        case {"supportedGenerationMethods": list(methods)} if "generateContent" not in methods:
            return None
        case {"architecture": {"output_modalities": list(outputs)}} if "text" not in outputs:
            return None
    name = entry.get("id", entry.get("name"))
    if isinstance(name, str) and name.isprintable() and not _NOT_FOR_CHAT.search(name):
        return name.removeprefix("models/")
    return None


def _listed_abilities(entry: JsonObject) -> Abilities:
    windows = [*map(entry.get, _WINDOW_FIELDS), as_object(entry.get("meta")).get("n_ctx")]
    abilities = Abilities(next((size for size in windows if isinstance(size, int) and size > 0), None))
    if isinstance(parameters := entry.get("supported_parameters"), list):
        efforts = (Effort.OFF, *LEVELS) if "reasoning" in parameters else ()
        abilities = replace(abilities, tools="tools" in parameters, efforts=efforts)
    match entry:
        case {"architecture": {"input_modalities": list(inputs)}}:
            return replace(abilities, images="image" in inputs, pdfs="file" in inputs)
    return abilities


def _ollama_abilities(shown: JsonObject) -> Abilities:
    if not isinstance(able := shown.get("capabilities"), list):
        return Abilities()
    # The length that a model was trained on says nothing: Ollama runs it with num_ctx.
    window = re.search(r"^num_ctx\s+(\d+)", str(shown.get("parameters")), re.MULTILINE)
    return Abilities(
        context_window=int(window[1]) if window else None,
        efforts=(Effort.OFF, Effort.LOW, Effort.MEDIUM, Effort.HIGH) if "thinking" in able else (),
        tools="tools" in able,
        images="vision" in able,
    )
