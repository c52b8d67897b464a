"""From a program that has just started to a session that is ready for a prompt."""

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


class _Opened(schema.ResumeSessionResponse):
    session_id: str = Field(default="", alias="sessionId")
    models: _OlderModels | None = None
    """How Gemini CLI lists them. The protocol has since replaced this with options."""


async def open_session(
    channel: AcpConnection,
    brief: OutsideTurnSpec,
    dialect: AgentQuirks,
    learn: Callable[[Capabilities], None],
) -> AcpSession:
    """`learn` is told even if the wanted model is not there, so that the others can be offered."""
    offered = await _greet(channel)
    can_resume = bool(offered.session_capabilities and offered.session_capabilities.resume)
    capabilities = dialect.capabilities.but(
        resume=can_resume or bool(offered.load_session),
        images=bool(offered.prompt_capabilities and offered.prompt_capabilities.image),
    )
    token = brief.token if capabilities.resume else None
    method = "session/new" if not token else "session/resume" if can_resume else "session/load"
    try:
        async with asyncio.timeout(_OPENING_SECONDS):
            opened = await _open(channel, method, token, brief)
            setup = _Setup(channel, token or opened.session_id, opened)
            learn(capabilities.but(models=setup.models, efforts=tuple(setup.efforts)))
            if setup.lacks_models:
                raise UserError(f"The agent has no model to use. {how_to_sign_in(brief.agent)}")
            await setup.choose_model(brief.model)
            await setup.choose_effort(brief.effort)
    except TimeoutError:
        raise UserError(f"The agent did not open a session within {_OPENING_SECONDS} s.") from None
    return AcpSession(setup.session, bool(token), capabilities.resume)


async def _greet(channel: AcpConnection) -> schema.AgentCapabilities:
    # It is offered no files and no terminal of ours: it has its own, on its side of the sandbox.
    request = schema.InitializeRequest(
        protocol_version=PROTOCOL_VERSION,
        client_capabilities=schema.ClientCapabilities(),
        client_info=schema.Implementation(name="longwatch", title="Longwatch", version=__version__),
    )
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            greeting = await channel.ask("initialize", request, schema.InitializeResponse)
    except (TimeoutError, UserError) as error:
        if isinstance(error, AcpError) and not error.is_unknown:
            raise
        printed = f" It printed: {channel.noise}" if channel.noise else ""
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


async def _open(channel: AcpConnection, method: str, token: str | None, brief: OutsideTurnSpec) -> _Opened:
    servers = []
    if brief.bridge:
        program, *arguments = brief.bridge.command
        servers.append(schema.McpServerStdio(name=BRIDGE, command=program, args=arguments, env=[]))
    if not token:
        new = schema.NewSessionRequest(cwd=str(brief.folder), mcp_servers=[*servers])
        if not (opened := await channel.ask(method, new, _Opened)).session_id:
            raise UserError("The agent opened a session that has no id.")
        return opened
    old = schema.LoadSessionRequest(session_id=token, cwd=str(brief.folder), mcp_servers=[*servers])
    try:
        return await channel.ask(method, old, _Opened)
    except AcpError as error:
        if error.needs_login:
            raise
        raise StaleSession(str(error)) from None


class _Setup:
    """The choices that a session offers."""

    def __init__(self, channel: AcpConnection, session: str, opened: _Opened) -> None:
        self.session = session
        self._channel = channel
        self._options = opened.config_options or []
        self._older_models = [model.id for model in opened.models.available] if opened.models else []

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self._values("model") or self._older_models)

    @property
    def lacks_models(self) -> bool:
        return self._option("model") is not None and not self.models

    @property
    def efforts(self) -> Mapping[Effort, str]:
        return {_LEVELS[value]: value for value in self._values("thought_level") if value in _LEVELS}

    async def choose_model(self, model: str | None) -> None:
        if model is None:
            return
        if model not in self.models:
            known = f"It has {listed(self.models)}." if self.models else "It lets no client choose one."
            raise UserError(f"The agent has no model {model}.{did_you_mean(model, self.models)} {known}")
        if self._option("model"):
            await self._set("model", model)
        else:
            older = _SetOlderModel(session=self.session, model=model)
            await self._channel.ask("session/set_model", older, _Opened)

    async def choose_effort(self, effort: Effort) -> None:
        if level := self.efforts.get(effort):
            await self._set("thought_level", level)

    async def _set(self, category: str, value: str) -> None:
        option = self._option(category)
        if option and option.current_value != value:
            request = schema.SetSessionConfigOptionSelectRequest(
                session_id=self.session, config_id=option.id, value=value
            )
            answer = await self._channel.ask("session/set_config_option", request, _Opened)
            self._options = answer.config_options or self._options

    def _option(self, category: str) -> schema.SessionConfigOptionSelect | None:
        selects = (each for each in self._options if isinstance(each, schema.SessionConfigOptionSelect))
        return next((each for each in selects if each.category == category), None)

    def _values(self, category: str) -> Sequence[str]:
        option = self._option(category)
        return [
            choice.value
            for each in (option.options if option else ())
            for choice in (each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each])
        ]
