"""The `agents.*` methods, and the doctor's checks of the outside agents."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Final

from pydantic import JsonValue

from longwatch.backends.outside.acp.driver import probe_agent
from longwatch.backends.outside.agents import Agents
from longwatch.backends.outside.claude.driver import STATUS, is_signed_in
from longwatch.backends.outside.claude.session import SIGN_IN
from longwatch.backends.outside.programs import Programs
from longwatch.core.config import Agent, Settings
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL, ModelInfo
from longwatch.core.record import JsonObject
from longwatch.rpc.methods.outside_agents import CheckAgent, FindPrograms, RemoveAgent, SaveAgent, TrustFolder
from longwatch.runtime.features.settings import secrets
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.doctor_types import CheckResult, DoctorCheck
from longwatch.runtime.kernel.folders import existing_folder
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.system.files import make_private_folder
from longwatch.system.keys import KeyChain
from longwatch.system.paths import Paths, real_path

_CHECK_SECONDS: Final = 20


@dataclass(eq=False)
class OutsideAgentMethods:
    _config: Configuration
    _agents: Agents
    _programs: Programs
    _keys: KeyChain
    _paths: Paths

    def __post_init__(self) -> None:
        self._empty_folder = self._paths.scratch / "agents"
        self._changing = asyncio.Lock()

    @endpoint(Transaction.NONE)
    async def find(self, request: FindPrograms) -> dict[str, str]:
        return {each: path for each in request.programs if (path := await self._programs.locate(each))}

    @endpoint(Transaction.NONE)
    async def check(self, request: CheckAgent) -> tuple[ModelInfo, ...]:
        """Start the agent's program to see that it works, and return its models."""
        name, folder = request.name, self._empty_folder
        agent = self._agents.get(name)
        make_private_folder(folder)
        spawn = partial(self._programs.spawn, name, agent, folder)
        if agent.kind == "acp":
            await probe_agent(agent, folder, spawn, partial(self._agents.record_capabilities, name))
        else:
            async with spawn(STATUS) as process:
                if not await is_signed_in(process):
                    raise UserError(f"The agent {name} has no login. {SIGN_IN}")
        return self._agents.list_models(name)

    @endpoint(Transaction.INTENT_FIRST)
    async def save(self, request: SaveAgent) -> Settings:
        async with self._changing:
            before = self._config.checked()
            if request.name in (*before.providers, LOCAL):
                raise UserError(f"A provider has the name {request.name}. Choose another.")
            others = {name: each for name, each in before.agents.items() if name != request.name}
            taken = secrets.referenced_secret_names(before.but(agents=others))
            kept = secrets.split_agent_secrets(request.agent, request.name, taken)
            if kept.wanted:
                raise UserError(f"{min(kept.wanted.values())} only stands in for a value. Give the real one.")
            for secret, value in kept.values.items():
                await asyncio.to_thread(self._keys.save_secret, secret, value)
            agent, old = request.agent.but(env=kept.server.env), before.agents.get(request.name)
            was: JsonObject = {request.name: _config_table(old)} if old else {}
            settings = self._config.rewrite(("agents",), was, {request.name: _config_table(agent)})
            await secrets.delete_unused_secrets(self._keys, before, settings.config)
            return settings

    @endpoint(Transaction.INTENT_FIRST)
    async def remove(self, request: RemoveAgent) -> Settings:
        async with self._changing:
            before = self._config.checked()
            settings = self._config.remove_source("agents", request.name)
            await secrets.delete_unused_secrets(self._keys, before, settings.config)
            return settings

    @endpoint(Transaction.ATOMIC)
    def trust(self, request: TrustFolder) -> Settings:
        """Add a folder to those whose own settings outside agents may load, or remove it."""
        folder = str(existing_folder(request.folder)) if request.trusted else request.folder
        others = [each for each in self._config.checked().trusted_folders if each != folder]
        folders: list[JsonValue] = [*others, *[folder] * request.trusted]
        return self._config.change((("trusted_folders",), folders or None))

    def checks(self) -> Iterator[DoctorCheck]:
        """Yield the doctor's checks. No agent is given a turn, so none costs money."""
        for name, agent in self._config.current().agents.items():
            look = partial(self._check_agent, name, agent)
            yield DoctorCheck("models", f"the agent {name}", look, _CHECK_SECONDS)

    async def _check_agent(self, name: str, agent: Agent) -> CheckResult:
        """Check an agent in the sandbox if it works there: a login in the keyring does not reach inside."""
        programs, folder = self._programs, real_path(self._empty_folder)
        make_private_folder(folder)
        try:
            program = (await programs.resolve_command(name, agent)).command
            engine = await programs.engine(agent, folder)
            where = "in the sandbox" if engine.confines else "outside the sandbox"
            if agent.kind == "claude-code":
                async with programs.spawn(name, agent, folder, STATUS) as process:
                    if not await is_signed_in(process):
                        return CheckResult("warning", f"The agent {name} has no login {where}.", SIGN_IN)
        except UserError as error:
            return CheckResult("error", f"The agent {name} cannot be used.", str(error))
        return CheckResult("ok", f"The agent {name} is {program}, and runs {where}.")


def _config_table(agent: Agent) -> JsonObject:
    return agent.model_dump(mode="json", exclude_defaults=True)
