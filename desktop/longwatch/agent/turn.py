"""The agent loop. Its next step always comes from the journal, so resuming is starting again."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from longwatch.agent import unfinished
from longwatch.agent.attaching import Attacher
from longwatch.agent.compaction import Compactor
from longwatch.agent.gate import Gate
from longwatch.agent.model_retry import THINKING, ModelCaller
from longwatch.agent.outside.handover import Handover, situation_of
from longwatch.agent.repetition import check_for_repetition
from longwatch.agent.requester import requesting
from longwatch.agent.rewrites import withheld
from longwatch.agent.run_log import RunLog
from longwatch.agent.services import Services
from longwatch.agent.system_prompt import system_prompt
from longwatch.agent.worker import chase, oversee
from longwatch.backends.contract import Query, Rejected, TooLong
from longwatch.core.events import Note, Retrying, Withheld
from longwatch.core.library import Role, Skill
from longwatch.core.messages import Message, Reply, ToolSpec, UserMessage
from longwatch.core.models import ModelInfo
from longwatch.core.tool_lists import ToolList
from longwatch.mcp.requester import Requester
from longwatch.sandbox.advice import Situation
from longwatch.tools.skill import LoadSkill

_REJECTED_SECONDS: Final = 0.5


class Turn:
    def __init__(self, services: Services, log: RunLog) -> None:
        self._services = services
        self.log = log
        self.caller = ModelCaller(services, log)
        self.gate = Gate(services, log, self.caller, has_skills=lambda: bool(self._skills))
        self.attacher = Attacher(services, log, self.caller)
        self.compactor = Compactor(services, log, self.caller)
        self._systems: dict[tuple[bool, ToolList, Role | None, Situation], str] = {}
        self._skills: Sequence[Skill] | None = None

    def requesting(self, doing: str) -> contextlib.AbstractAsyncContextManager[Requester]:
        return requesting(self._services, self.log, self.caller, doing)

    async def begin(self) -> None:
        """Once for each run, and not when it resumes."""
        run = self.log.current
        async with self.requesting("Starting") as requester:
            is_first = self._services.store.runs.is_first_work(run)
            await self._services.hooks.starting(self.log.chat, run, requester, is_first=is_first)

    async def run(self) -> str:
        """Work until the model has answered and has no worker left, and return that answer."""
        while True:
            answer = await self._answer()
            await self.await_workers(or_mail=True)
            oversee(self._services, self.log)
            if self.log.has_mail:
                continue
            if not self.log.current.assignment:
                return answer
            await chase(self._services, self.log, answer)

    async def await_workers(self, *, or_mail: bool = False) -> None:
        """No worker outlives the run that it works for."""
        run, count = self.log.run, self._services.store.runs.count_unended_workers_of
        await self._services.rests.until(run, lambda: not count(run) or (or_mail and self.log.has_mail))

    async def _answer(self) -> str:
        """Go on until the model finishes a reply without calling a tool."""
        while True:
            await self.gate.settle()
            oversee(self._services, self.log)
            if (last := self.log.history.last_reply) and not (last.is_finished or last.cut):
                await self.await_workers(or_mail=True)  # It may have nothing to say until they report.
            self.log.deliver_steering()
            if answer := self.log.history.answer:
                return answer
            self.log.check_folder()
            await self._follow_up_unfinished_reply()
            await self.attacher.attach()
            await self.attacher.fit()
            if self._services.agents.serves(self.log.model):
                await self._hand_over(self._services.agents.describe(self.log.model))
                continue
            await check_for_repetition(self._services, self.log)
            await self.compactor.keep_room()
            await self._get_reply()

    async def _follow_up_unfinished_reply(self) -> None:
        """After a reply that was cut off, refused or empty, prepare to ask again, or fail the run."""
        history = self.log.history
        attempts, last = len(history.unfinished), history.last_reply
        unfinished.check_attempts(history.unfinished)
        if last and last.cut != "filtered":
            self.log.record(UserMessage(text=unfinished.reminder(last), author="longwatch"))
        if attempts and history.unfinished[-1].cut == "context":
            await self.compactor.make_room(keep_newest=attempts == 1)

    async def _hand_over(self, agent: ModelInfo) -> None:
        handover = Handover(self._services, self.log, self.gate, self.attacher, agent.id)
        await handover.run(*await self._equipment(agent))

    async def _get_reply(self) -> None:
        """If the history is too long, summarise its older part, and if that is not enough, all of it."""
        for keep_newest in (True, False):
            try:
                return await self._get_accepted_reply()
            except TooLong:
                if not await self.compactor.make_room(keep_newest=keep_newest):
                    raise
        return await self._get_accepted_reply()

    async def _get_accepted_reply(self) -> None:
        self.log.deliver_steering()
        await self.attacher.attach()
        await self.attacher.fit()
        self.log.deliver_news()
        try:
            self._record_reply(*await self._ask_twice_if_rejected(self.log.history.messages))
        except TooLong:
            if not await self.attacher.tighten():
                raise
            await self._get_accepted_reply()
        except Rejected as rejection:
            await self._ask_without_suspects(rejection)

    def _record_reply(self, reply: Reply, model: ModelInfo) -> None:
        with self._services.store.transaction():
            self.log.record_reply(reply, model)
            if result := unfinished.result_of_cut_call(reply):
                self.log.record(result)

    async def _ask_twice_if_rejected(self, messages: Sequence[Message]) -> tuple[Reply, ModelInfo]:
        """A rejection that passes by itself would make withholding content look like its cure."""
        try:
            return await self._ask(messages)
        except Rejected as rejection:
            self.log.void_draft(
                Retrying(cause=str(rejection), attempt=2, attempts=2, seconds=_REJECTED_SECONDS)
            )
        await asyncio.sleep(_REJECTED_SECONDS)
        return await self._ask(messages)

    async def _ask_without_suspects(self, rejection: Rejected) -> None:
        """Content is given up only once that has proved to be the cure."""
        tried = messages = self.log.history.messages
        for scope in ("newest", "all"):
            if (without := withheld(messages, scope)) != tried:
                tried = without
                with contextlib.suppress(Rejected):
                    reply, model = await self._ask(without)
                    with self._services.store.transaction():
                        self.log.record(Withheld(scope=scope, cause=str(rejection)))
                        self._record_reply(reply, model)
                    return
        raise rejection

    async def _ask(self, messages: Sequence[Message]) -> tuple[Reply, ModelInfo]:
        async def ask(model: ModelInfo) -> tuple[Reply, ModelInfo]:
            chat = self.log.chat
            system, tools = await self._equipment(model)
            query = Query(
                chat=chat.id,
                model=model.id,
                effort=chat.effort,
                system=system,
                history=messages,
                tools=tools if model.tools else [],
                read_blob=self.log.read_blob,
            )
            return await self._services.backend.reply(query, self.log.stream), model

        return await self.caller.call(THINKING, ask)

    async def _equipment(self, model: ModelInfo) -> tuple[str, list[ToolSpec]]:
        chat, allowed = self.log.chat, self.log.allowance.tool_list()
        folder = Path(chat.folder)
        skills = await self._skills_in(folder) if allowed.has_tool(LoadSkill.name) else ()
        system = await self._system(model, allowed, folder, skills)
        return system, self.log.allowance.offered_tools(has_skills=bool(skills), for_good=bool(model.agent))

    async def _skills_in(self, folder: Path) -> Sequence[Skill]:
        if self._skills is None:
            self._skills = (await asyncio.to_thread(self._services.library.stock_for, folder)).skills
        return self._skills

    async def _system(
        self, model: ModelInfo, allowed: ToolList, folder: Path, skills: Sequence[Skill]
    ) -> str:
        situation = await self._services.sandboxes.situation(folder)
        if model.agent:
            situation = situation_of(model.agent, situation)
        key = model.tools, allowed, (role := self.log.allowance.role()), situation
        if key not in self._systems:
            if not model.tools and model.id not in self.log.history.models:
                text = f"{model.id} can't call tools, so this chat goes on without them."
                self.log.record(Note(text=text, level="warning"))
            servers = await self._services.toolbox.ready_servers(allowed, folder)
            async with self.requesting(THINKING) as requester:
                added = await self._services.hooks.instructions(self.log.chat, self.log.current, requester)
            ours = system_prompt(
                situation,
                servers,
                skills,
                role,
                with_tools=model.tools and bool(allowed.names),
                is_worker=bool(self.log.current.assignment),
            )
            self._systems[key] = "\n\n".join(filter(None, [ours, *added, self.log.history.instructions]))
        return self._systems[key]
