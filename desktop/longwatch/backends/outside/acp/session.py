"""Opening an ACP session: the handshake, resuming, and choosing the model and the effort."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from acp import PROTOCOL_VERSION, schema
from pydantic import BaseModel, Field

from longwatch import __version__
from longwatch.backends.outside.acp.connection import AcpConnection, AcpError, how_to_sign_in
from longwatch.backends.outside.acp.quirks import AgentQuirks
from longwatch.backends.outside.contract import BRIDGE, OutsideTurnSpec, StaleSession
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.models import Capabilities, Effort
from longwatch.core.wording import listed

_GREETING_SECONDS: Final = 60
_OPENING_SECONDS: Final = 300
_LEVELS: Final[Mapping[str, Effort]] = {"none": Effort.OFF} | {effort.value: effort for effort in Effort}


@dataclass(frozen=True)
class AcpSession:
    id: str
    resumed: bool
    can_resume: bool


class _OlderModel(BaseModel):
    id: str = Field(alias="modelId")


class _OlderModels(BaseModel):
    available: list[_OlderModel] = Field(alias="availableModels")


class _SetOlderModel(BaseModel):
    session: str = Field(serialization_alias="sessionId")
    model: str = Field(serialization_alias="modelId")


class _SessionResponse(schema.ResumeSessionResponse):
    session_id: str = Field(default="", alias="sessionId")
    models: _OlderModels | None = None
    """The protocol's older list of models. Gemini CLI 0.72 has only this, and no config options."""


async def open_session(
    connection: AcpConnection,
    spec: OutsideTurnSpec,
    quirks: AgentQuirks,
    on_capabilities: Callable[[Capabilities], None],
) -> AcpSession:
    """Open a session. Its capabilities are reported even if the wanted model is not among them."""
    offered = await _initialize(connection)
    can_resume = bool(offered.session_capabilities and offered.session_capabilities.resume)
    capabilities = quirks.capabilities.but(
        resume=can_resume or bool(offered.load_session),
        images=bool(offered.prompt_capabilities and offered.prompt_capabilities.image),
    )
    token = spec.token if capabilities.resume else None
    method = "session/new" if not token else "session/resume" if can_resume else "session/load"
    try:
        async with asyncio.timeout(_OPENING_SECONDS):
            opened = await _create_or_resume(connection, method, token, spec)
            options = _SessionOptions(connection, token or opened.session_id, opened)
            on_capabilities(capabilities.but(models=options.models, efforts=tuple(options.efforts)))
            if options.lacks_models:
                raise UserError(f"The agent has no model to use. {how_to_sign_in(spec.agent)}")
            await options.choose_model(spec.model)
            await options.choose_effort(spec.effort)
    except TimeoutError:
        raise UserError(f"The agent did not open a session within {_OPENING_SECONDS} s.") from None
    return AcpSession(options.session, bool(token), capabilities.resume)


async def _initialize(connection: AcpConnection) -> schema.AgentCapabilities:
    # It is offered no files and no terminal of ours: it has its own, on its side of the sandbox.
    request = schema.InitializeRequest(
        protocol_version=PROTOCOL_VERSION,
        client_capabilities=schema.ClientCapabilities(),
        client_info=schema.Implementation(name="longwatch", title="Longwatch", version=__version__),
    )
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            greeting = await connection.request("initialize", request, schema.InitializeResponse)
    except (TimeoutError, UserError) as error:
        if isinstance(error, AcpError) and not error.is_unknown:
            raise
        printed = f" It printed: {stray}" if (stray := connection.transport.stray_output) else ""
        raise UserError(
            "The program did not answer as an ACP agent. Check its command, which may need an argument "
            f"such as acp or --acp.{printed}\n{str(error) or f'No answer came in {_GREETING_SECONDS} s.'}"
        ) from None
    if greeting.protocol_version != PROTOCOL_VERSION:
        raise UserError(
            f"The agent speaks version {greeting.protocol_version} of ACP, and Longwatch version "
            f"{PROTOCOL_VERSION}. Update whichever is older."
        )
    return greeting.agent_capabilities or schema.AgentCapabilities()


async def _create_or_resume(
    connection: AcpConnection, method: str, token: str | None, spec: OutsideTurnSpec
) -> _SessionResponse:
    """Open a session, or resume the one with this token. Raises StaleSession if the agent cannot."""
    servers = []
    if spec.bridge:
        program, *arguments = spec.bridge.command
        servers.append(schema.McpServerStdio(name=BRIDGE, command=program, args=arguments, env=[]))
    if not token:
        new = schema.NewSessionRequest(cwd=str(spec.folder), mcp_servers=[*servers])
        if not (opened := await connection.request(method, new, _SessionResponse)).session_id:
            raise UserError("The agent opened a session that has no id.")
        return opened
    old = schema.LoadSessionRequest(session_id=token, cwd=str(spec.folder), mcp_servers=[*servers])
    try:
        return await connection.request(method, old, _SessionResponse)
    except AcpError as error:
        if error.needs_login:
            raise
        raise StaleSession(str(error)) from None


class _SessionOptions:
    def __init__(self, connection: AcpConnection, session: str, opened: _SessionResponse) -> None:
        self.session = session
        self._connection = connection
        self._options = opened.config_options or []
        self._older_models = [model.id for model in opened.models.available] if opened.models else []

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self._option_values("model") or self._older_models)

    @property
    def lacks_models(self) -> bool:
        return self._find_option("model") is not None and not self.models

    @property
    def efforts(self) -> Mapping[Effort, str]:
        return {_LEVELS[value]: value for value in self._option_values("thought_level") if value in _LEVELS}

    async def choose_model(self, model: str | None) -> None:
        if model is None:
            return
        if model not in self.models:
            known = f"It has {listed(self.models)}." if self.models else "It lets no client choose one."
            raise UserError(f"The agent has no model {model}.{did_you_mean(model, self.models)} {known}")
        if self._find_option("model"):
            await self._set_option("model", model)
        else:
            older = _SetOlderModel(session=self.session, model=model)
            await self._connection.request("session/set_model", older, _SessionResponse)

    async def choose_effort(self, effort: Effort) -> None:
        if level := self.efforts.get(effort):
            await self._set_option("thought_level", level)

    async def _set_option(self, category: str, value: str) -> None:
        option = self._find_option(category)
        if option and option.current_value != value:
            request = schema.SetSessionConfigOptionSelectRequest(
                session_id=self.session, config_id=option.id, value=value
            )
            answer = await self._connection.request("session/set_config_option", request, _SessionResponse)
            self._options = answer.config_options or self._options

    def _find_option(self, category: str) -> schema.SessionConfigOptionSelect | None:
        selects = (each for each in self._options if isinstance(each, schema.SessionConfigOptionSelect))
        return next((each for each in selects if each.category == category), None)

    def _option_values(self, category: str) -> Sequence[str]:
        option = self._find_option(category)
        return [
            choice.value
            for each in (option.options if option else ())
            for choice in (each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each])
        ]
