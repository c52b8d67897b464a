"""Fetching what the user's messages name, and fitting all that is attached to the model."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Final

from longwatch.agent.history import estimated_tokens, has_files
from longwatch.agent.permissions import Authoriser, may_use_path, not_shared_error
from longwatch.agent.requester import Requesters
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.attachments.stager import Stager
from longwatch.attachments.token_budget import AttachmentFitter
from longwatch.backends.contract import Backend
from longwatch.core.attachments import check_count
from longwatch.core.config import Config
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.limits import ASSUMED_WINDOW, ATTACHMENT_SHARE
from longwatch.core.mentions import (
    Mention,
    PromptUse,
    mentions_in,
    parse_prompt_use,
    paths_in,
    points_outside,
    prompt_arguments,
)
from longwatch.core.messages import Attachment, Message, UserMessage
from longwatch.core.record import new_id
from longwatch.core.runs import Activity
from longwatch.mcp import requests
from longwatch.mcp.answers import Answer, ServerError
from longwatch.mcp.requester import Requester
from longwatch.mcp.servers import Servers
from longwatch.store.database import CannotSave
from longwatch.system.paths import real_path
from longwatch.tools.argument_paths import paths_in_arguments

_LEAST_SHARE: Final = 0.01


class Attacher:
    def __init__(
        self,
        log: RunLog,
        limits: EffectiveLimits,
        authoriser: Authoriser,
        requesters: Requesters,
        backend: Backend,
        servers: Servers,
        stager: Stager,
        config: Callable[[], Config],
    ) -> None:
        self._log = log
        self._limits = limits
        self._authoriser = authoriser
        self._requesters = requesters
        self._backend = backend
        self._servers = servers
        self._stager = stager
        self._config = config
        self._share = ATTACHMENT_SHARE
        self._told: set[str] = set()

    async def fit(self) -> None:
        """Before each request, since the user may change the model at any step."""
        history = self._log.history
        if not any(map(has_files, history.messages)):
            return
        model = await self._backend.describe(self._log.model)
        room = int((model.context_window or ASSUMED_WINDOW) * self._share)
        can_read = model.tools and "read" in self._limits.tool_list().names
        fitting = AttachmentFitter(self._log.store.blobs, room, can_read, model.images, model.pdfs)
        history.fit(fitting)
        for message in filter(has_files, takewhile(_is_users, reversed(history.stored))):
            rest = "It can read and search the rest." if can_read else "It has no tool to read the rest."
            if cut := ", ".join(fitting.truncated_names(message)):
                self._warn(f"{model.id} has room for only a part of {cut}. {rest}")

    async def tighten(self) -> bool:
        """Give the attachments less room, and say whether that made the history much shorter."""
        before = sum(map(estimated_tokens, self._log.history.messages))
        if self._share <= _LEAST_SHARE:
            return False
        self._share /= 4
        await self.fit()
        if sum(map(estimated_tokens, self._log.history.messages)) < before * 0.8:
            return True
        self._share *= 4
        return False

    def _warn(self, text: str) -> None:
        if text and text not in self._told:
            self._told.add(text)
            self._log.record(Note(text=text, level="warning"))

    async def attach(self) -> None:
        texts = [*_unattached(self._log.history.messages)][::-1]
        servers = (
            [server.name for server in self._servers.serving(Path(self._log.chat.folder))] if texts else []
        )
        uses = [use for text in texts if (use := parse_prompt_use(text)) and use.server in servers]
        mentions = mentions_in("\n".join(texts), servers)
        attachments = [await self._prompt(use) for use in uses] + [
            await self._resource(each) for each in mentions
        ]
        paths = paths_in("\n".join(texts), servers)
        # An earlier message may be a member's, from a turn that was stopped before it got this far.
        newest = paths_in(texts[-1], servers) if texts else []
        attachments += [await self._path(each, is_theirs=each in newest) for each in self._meant(paths)]
        if attachments:
            self._log.record(UserMessage(text="", attachments=tuple(attachments), author="longwatch"))

    def _meant(self, words: Sequence[str]) -> list[str]:
        """`@property` is a path only if there is such a file. One that leads out is not looked for."""
        folder = Path(self._log.chat.folder)
        meant = [word for word in words if points_outside(word) or os.path.lexists(folder / word)]
        check_count(len(meant))
        return meant

    async def _path(self, written: str, *, is_theirs: bool) -> Attachment:
        folder, staged = Path(self._log.chat.folder), self._log.store.staged
        try:
            async with self._requesting(f"Reading {written}") as requester:
                path = real_path(written, folder)
                if not await self._authoriser.reads_unasked(written, path, requester, is_theirs=is_theirs):
                    raise UserError(
                        f"{written} is outside the chat's folder, or is guarded. Attach it as a file."
                    )
                may_list = self._authoriser.search_filter("read")
                attachment = await self._stager.stage(new_id(), written, path, may_list, requester.report)
        except CannotSave:
            raise
        except UserError as error:
            return Attachment(name=written, text=f"[@{written} was not attached. {error}]", error=str(error))
        staged.hand_over([attachment], self._log.chat_id)
        return attachment

    async def _prompt(self, use: PromptUse) -> Attachment:
        """Without its prompt the message means nothing, so a failure here fails the turn."""
        server, name = self._servers.get(use.server), f"/{use.server}:{use.name}"
        async with self._requesting(f"Getting {name}") as requester:
            prompt = (await server.listed()).prompt(use.name)
            arguments = prompt_arguments(use, prompt)
            try:
                answer = await requests.get_prompt(server, prompt.name, arguments, requester)
            except ServerError as error:
                raise UserError(f"{name} could not be had. {error}") from None
        return self._attachment(name, f"By {name}, the user asks:", answer)

    async def _resource(self, mention: Mention) -> Attachment:
        server, name = self._servers.get(mention.server), str(mention)
        try:
            async with self._requesting(f"Reading {name}") as requester:
                access, config = self._log.current.access, self._config()
                paths = paths_in_arguments(mention.uri, folder := Path(self._log.chat.folder))
                if not all(
                    path.is_relative_to(folder) or may_use_path(access, path, config) for path in paths
                ):
                    raise not_shared_error(mention.uri, config)
                answer = await requests.read_resource(server, mention.uri, requester)
        except CannotSave:
            raise
        except UserError as error:
            told, whole = self._log.redact_error(str(error), known=mention.uri)
            return Attachment(name=name, text=f"[{name} could not be read. {told}]", error=whole)
        return self._attachment(name, f"The user attached {name}, which holds:", answer)

    def _attachment(self, name: str, heading: str, answer: Answer) -> Attachment:
        text, _, images, files = self._log.store_result(
            self._log.store.masked(answer.text), answer.images, answer.files
        )
        return Attachment(name=name, text=f"{heading}\n{text}", images=images, files=files)

    def _requesting(self, doing: str) -> contextlib.AbstractAsyncContextManager[Requester]:
        self._log.set_activity(Activity.USING_TOOL, doing)
        return self._requesters.open(doing)


def _is_users(message: Message) -> bool:
    return isinstance(message, UserMessage)


def _unattached(messages: Sequence[Message]) -> Iterator[str]:
    """What the user has said since the model or an attachment, newest first."""
    for message in reversed(messages):
        if not isinstance(message, UserMessage) or (message.author == "longwatch" and not message.text):
            return
        if message.author == "user":
            yield message.text
