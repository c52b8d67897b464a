"""Turning a provider's failure into an error that says what to do, and whether a retry may help."""

import math
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Final

from longwatch.backends.contract import Aborted, Rejected, TooLong, TransientError
from longwatch.backends.endpoint import ProviderEndpoint
from longwatch.core.errors import UserError
from longwatch.core.usage import Usage
from longwatch.core.wording import one_line
from longwatch.system.keys import KEY_MASK

UNREADABLE: Final = 200
"""The status of a failure in which an answer came, but not in the form of the API."""

_NO_CREDIT: Final = (
    r"insufficient[ _](quota|credit|balance|funds)|credit balance|billing[ _](hard|not_active)"
    r"|out of credits|spend(ing)? limit|reached your specified .*usage limit"
)
_BAD_KEY: Final = r"api[ _-]key (is )?(not valid|invalid|expired)|(invalid|incorrect)[ _](x-)?api[ _-]key"
_TOO_LARGE: Final = "request too large"
_TOO_LONG: Final = (
    r"context[ _](length|window|size|limit)|prompt is too long|exceeds the maximum number of tokens"
    r"|maximum (prompt|allowed input) length|exceeded model token limit|range of input length"
    rf"|input is too long|{_TOO_LARGE}"
)
# OpenAI's words, and pydantic-ai's where it knows beforehand.
_NEEDS_RESPONSES: Final = r"(use|only supported in) /?v1/responses|OpenAIResponsesModel"
_NO_MODEL: Final = (
    r"model_not_found|not a valid model|(unknown|invalid|no such) model|model.* (not found|not exist)"
)


@dataclass
class ProviderFailure(Exception):
    """A provider's raw failure, before it is worded for the user."""

    status: int | None
    """The HTTP status, or the one that an error in a stream stands for. None if no whole answer came."""
    detail: str
    code: str = ""
    retry_after: float | None = None
    aborted: Usage | None = None
    """What the reply used, if the provider broke it off with a stop reason."""

    def as_user_error(self, endpoint: ProviderEndpoint, model: str | None = None) -> UserError:
        who = "The local model" if endpoint.built_in else f"The provider {endpoint.name}"
        detail = self._masked_detail(endpoint)
        if self.aborted:
            return Aborted(f"{who} broke the reply off. It said: {detail}", self.aborted)
        if self.status is None:
            hint = " Is its server running?" if endpoint.on_this_computer and not endpoint.built_in else ""
            return TransientError(f"{who} at {endpoint.host} gave no whole answer: {detail}{hint}")
        if self.status == UNREADABLE:
            return UserError(
                f"{who} gave an answer that could not be read{f': {detail}' if detail else '.'} "
                "Check its address and API in Settings."
            )
        quote = f" It said: {detail}" if detail else ""
        if endpoint.api == "openai" and self._mentions(_NEEDS_RESPONSES):
            return UserError(
                f"{who} takes this request only over the Responses API. "
                'Choose that API in Settings, or set api = "openai-responses" for it in config.toml.'
            )
        if problem := self._permanent_problem(endpoint, model):
            return UserError(f"{who} {problem}{quote}")
        # llama.cpp gives a full context the status 500, and LM Studio reports it in a stream, with none.
        if self.status <= 500 and (
            self.status == 413 or self._mentions(_TOO_LARGE if self.status == 429 else _TOO_LONG)
        ):
            advice = "Shorten the message, or choose a model with a larger context."
            if endpoint.built_in:
                advice = "Shorten the message, or raise context_window under [local] in config.toml."
            return TooLong(f"{who} cannot take a chat this long. {advice}{quote}")
        if self.status == 429:
            return TransientError(f"{who} is limiting the rate of requests.{quote}", self.retry_after)
        if self.status in (408, 409) or self.status >= 500:
            trouble = "is overloaded" if self.status in (503, 529) else "failed"
            return TransientError(f"{who} {trouble} (HTTP {self.status}).{quote}", self.retry_after)
        advice = "Try another model, or a new chat." if model else "Check its address and API in Settings."
        return Rejected(f"{who} refused the request (HTTP {self.status}).{quote} {advice}")

    def _permanent_problem(self, endpoint: ProviderEndpoint, model: str | None) -> str | None:
        assert self.status is not None
        # Google words its limit for each minute just as OpenAI words an empty account.
        spent = endpoint.api != "google" and self._mentions("exceeded your current quota")
        if self.status >= 500:
            return None
        if self.status == 402 or spent or self._mentions(_NO_CREDIT):
            return "has no credit left for this key. Add some there, or choose another model."
        if self.status == 401 or self._mentions(_BAD_KEY):
            return _key_problem(endpoint)
        if self.status == 403:
            return "does not allow this. Check what the key may use, or choose another model."
        if model and (self._mentions(_NO_MODEL) or (self.status == 404 and self._mentions(re.escape(model)))):
            return f"has no model named {model}. Choose one from its list."
        if self.status in (404, 405) or self.status < 400:
            wanted = f"the model {model}" if model else "a list of models"
            return f"does not serve {wanted} at {endpoint.url}. Check its address and API in Settings."
        return None

    def _mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.code} {self.detail[:2000]}", re.IGNORECASE))

    def _masked_detail(self, endpoint: ProviderEndpoint) -> str:
        detail = self.detail.encode(errors="replace").decode()
        if detail.lstrip().startswith("<"):
            return ""  # A proxy's error page.
        if endpoint.key:
            detail = re.sub(rf"(?<!\w){re.escape(endpoint.key)}(?!\w)", KEY_MASK, detail)
        detail = one_line(detail, 400)
        return detail if detail.endswith((".", "!", "?", "…")) or not detail else f"{detail}."


def _key_problem(endpoint: ProviderEndpoint) -> str:
    if not endpoint.key:
        return "wants an API key. Add one in Settings."
    if endpoint.key_variable:
        return (
            f"rejected the API key in {endpoint.key_variable}. "
            "Set a valid one, then run `longwatch runtime restart` from that shell."
        )
    return "rejected the API key. Enter a valid one in Settings."


def error_message_in(body: object) -> str:
    """Find the message in an error's body, wherever that provider puts it."""
    match body:
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:
            return f"{message}: {upstream}"
        case {"error": inner} | {"message": inner} | {"detail": inner} | [inner, *_]:
            return error_message_in(inner)
        case _:
            return str(body or "")


def describe_network_error(error: BaseException) -> str:
    """Say what went wrong on the network, from the deepest cause that has a message."""
    detail = "the connection broke"
    cause: BaseException | None = error
    while cause:
        if "Timeout" in type(cause).__name__:
            return "it was silent for too long"
        if isinstance(cause, ConnectionRefusedError) or "All connection attempts failed" in str(cause):
            return "nothing accepts connections there"
        detail = str(cause) or detail
        cause = cause.__cause__
    return detail


def parse_retry_after(retry_after: str | None) -> float | None:
    """Return the seconds to wait from a Retry-After header, which holds either seconds or a date."""
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
