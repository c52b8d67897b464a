"""OAuth for one server. The SDK refreshes tokens, one refresh at a time; a new sign-in takes a person."""

import asyncio
import contextlib
import dataclasses
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Final
from urllib.parse import urlsplit

from mcp.client import oauth

from longwatch.core import wording
from longwatch.core.config import McpServer
from longwatch.core.config_variables import looks_like_secret_name
from longwatch.core.errors import UserError
from longwatch.core.forms import Option
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Progress
from longwatch.mcp.http_client import WebClient
from longwatch.mcp.oauth_callback import CallbackListener
from longwatch.mcp.oauth_tokens import TokenStore
from longwatch.mcp.requester import Requester
from longwatch.mcp.results import ServerError
from longwatch.system.timeouts import wait_for_first

_BROWSER_SECONDS: Final = 600
_REVOKE_SECONDS: Final = 5
_ADVICE_TO_PROGRAMMERS: Final = re.compile(r"\. [^.]*ServerSettings.*")
_REASONS: Final[Mapping[str, str]] = {
    "access_denied": "Access was denied in the browser",
    "insecure_server_url": "Tokens are sent only over https, or to localhost",
}


class _LenientDiscovery(oauth.OAuthSteps):
    async def discover(self, context: oauth.StepContext, /) -> oauth.Discovery:
        """Discover the issuer, and accept a mismatch if the whole sign-in stays on the server's own origin.

        A server of revision 2025-03-26 is its own issuer, and some add a path to that name.
        """
        try:
            return await super().discover(context)
        except oauth.OAuthError as error:
            if error.reason != "issuer_mismatch":
                raise
            lenient = dataclasses.replace(context.settings, skip_issuer_metadata_validation=True)
            found = await super().discover(dataclasses.replace(context, settings=lenient))
            its = found.authorization_server
            places = (
                its.issuer,
                its.authorization_endpoint,
                its.token_endpoint,
                its.registration_endpoint,
                its.revocation_endpoint,
            )
            if {urlsplit(place)[:2] for place in places if place} != {urlsplit(context.server_url)[:2]}:
                raise
            return found


class OAuthSignIn:
    def __init__(
        self,
        server: str,
        config: McpServer,
        tokens: TokenStore,
        mask: Callable[[str], str],
        on_end: Callable[[ServerError | None], None],
    ) -> None:
        """`on_end` is called for each sign-in that finished or failed in the browser."""
        self._server = server
        self._url = config.url or ""
        self._config = config.oauth
        self._has_key = any(map(looks_like_secret_name, config.headers))
        self._mask = mask
        self._on_end = on_end
        self._tokens = tokens
        self._listener = CallbackListener(
            config.oauth.callback_port, self._start_authorization, self._finish_authorization
        )
        self._session = secrets.token_hex(16)
        self._challenge: oauth.Challenge | None = None
        self._ended = asyncio.Event()
        self._error: ServerError | None = None
        client_id = config.oauth.client_id
        document = client_id if client_id and client_id.startswith("https://") else None
        self._client_id = None if document else client_id
        self._issuer_key = oauth.StoreKey(kind="issuer", id=f"{self._url} {client_id}")
        try:
            app = oauth.OAuthApp(
                "Longwatch",
                store=self._tokens,
                client_metadata_url=document,
                server_settings=self._server_settings,
                steps=_LenientDiscovery(),
                http_client_factory=WebClient,
            )
            self.auth = app.auth(self._url, user_id="local", account=server)
        except ValueError as error:
            raise UserError(f"Its sign-in cannot be set up: {error}.") from None

    async def has_tokens(self) -> bool:
        return await self.auth.get_tokens() is not None

    async def is_about_header_key(self, error: oauth.OAuthError) -> bool:
        """Return whether a server that names no sign-in refused a key in the configured headers."""
        challenge = error.challenge if isinstance(error, oauth.AuthorizationRequiredError) else None
        names_none = challenge is not None and not challenge.resource_metadata_url
        return self._has_key and names_none and not await self.has_tokens()

    async def keep_challenge_if_fixable(self, error: oauth.OAuthError) -> bool:
        """Return whether a sign-in could fix an error. If so, keep its challenge for the next sign-in."""
        if not isinstance(error, oauth.AuthorizationRequiredError):
            return False
        challenge, tokens = error.challenge, await self.auth.get_tokens()
        wanted = set(challenge.scopes) if challenge and challenge.insufficient_scope else None
        if tokens and wanted is not None and wanted <= set(tokens.requested_scopes):
            return False  # They were asked for, and refused.
        self._challenge = challenge or self._challenge
        return True

    async def start_listening(self) -> str:
        """Start the local callback listener, and return the URL that begins the sign-in."""
        return await self._listener.open()

    async def ask_user_to_sign_in(self, requester: Requester) -> None:
        """Return once the user has signed in, by way of this prompt or any other."""
        address = await self.start_listening()
        await wait_for_first(self.wait_until_finished(), self._prompt_and_wait(requester, address))

    async def revoke(self) -> bool:
        """Revoke the tokens, and return whether there were any. A server that fails does not stop this."""
        with contextlib.suppress(oauth.OAuthError, TimeoutError):
            if not await self.has_tokens():
                return False
            await asyncio.wait_for(self.auth.delete_tokens(), _REVOKE_SECONDS)
        return True

    def close(self) -> None:
        self._listener.close()
        self._error = ServerError(f"The server {self._server} was restarted before the sign-in was finished.")
        self._ended.set()

    async def wait_until_finished(self) -> None:
        """Return at the end of the next sign-in, or raise why it failed."""
        await self._ended.wait()
        if self._error:
            raise self._error

    async def _prompt_and_wait(self, requester: Requester, address: str) -> None:
        """Ask the user to sign in, and raise ServerError on a refusal or a timeout. It never returns."""
        more = self._challenge is not None and self._challenge.insufficient_scope
        parts = urlsplit(self._url)
        prompt = Prompt(
            id=new_id(),
            kind="confirm",
            origin=self._server,
            title=f"{self._server} needs {'more access. Sign in again?' if more else 'you to sign in.'}",
            detail=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}",
            options=(Option(value="yes", label="Sign in"), Option(value="no", label="Not now")),
            url=address,
            sign_in=True,
            fleeting=True,
            opened_at=time.time(),
        )
        if (await requester.ask(prompt)).answer != "yes":
            raise ServerError(f"The server {self._server} needs a sign-in, and the user did not give one.")
        requester.report(Progress(done=0, message="Waiting for you to sign in"))
        await asyncio.sleep(_BROWSER_SECONDS)
        raise ServerError(f"The sign-in to {self._server} was not finished in the browser.")

    async def _server_settings(self, context: oauth.AuthContext) -> oauth.ServerSettings:
        config, client = self._config, None
        issuer = config.issuer or (self._client_id and await self._tokens.get(self._issuer_key))
        if self._client_id and issuer:
            client = oauth.RegisteredClient(
                issuer=issuer, client_id=self._client_id, client_secret=config.client_secret
            )
        return oauth.ServerSettings(
            client=client,
            issuer=config.issuer,
            scopes=config.scopes,
            allow_fixed_redirect_uri=bool(config.client_id),
        )

    async def _start_authorization(self, origin: str) -> str:
        async with self._reporting_errors():
            if self._client_id and not (await self.auth.get_settings()).client:
                # The secret belongs to one authorization server, so the first one named is kept.
                context = oauth.StepContext(
                    server_url=self._url, challenge=self._challenge, http_client_factory=WebClient
                )
                issuer = (await _LenientDiscovery().discover(context)).authorization_server.issuer
                await self._tokens.compare_and_set(self._issuer_key, None, issuer, None)
            callback_path = "/callback" if self._config.client_id else "/{issuer_hash}/callback"
            request = await self.auth.start_authorization(
                self._challenge, session_id=self._session, redirect_uri=origin + callback_path
            )
        return request.url

    async def _finish_authorization(self, callback: str) -> None:
        async with self._reporting_errors():
            await self.auth.finish_authorization(callback, session_id=self._session)
        self._challenge = None
        self._listener.close()
        self._announce_end(None)

    @contextlib.asynccontextmanager
    async def _reporting_errors(self) -> AsyncIterator[None]:
        try:
            yield
        except (oauth.OAuthError, ValueError) as error:
            failure = ServerError(self._mask(f"The sign-in failed. {explain_oauth_error(error)}"))
            # Any page can send the browser here with a state of its own making.
            if not (isinstance(error, oauth.OAuthError) and error.reason == "unknown_state"):
                self._announce_end(failure)
            raise failure from None

    def _announce_end(self, error: ServerError | None) -> None:
        self._error = error
        self._ended.set()
        self._ended.clear()
        self._on_end(error)


def explain_oauth_error(error: Exception) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} does not let apps register themselves. Register one there and set "
            "oauth.client_id, or give the server a token in an Authorization header."
        )
    cause = _ADVICE_TO_PROGRAMMERS.sub("", str(error)).rstrip(".")
    if not isinstance(error, oauth.OAuthError):
        return f"{cause}."
    detail = f" ({wording.one_line(error.description, 300)})" if error.description else ""
    return f"{_REASONS.get(error.reason, cause)}{detail}."
