"""Attaches the files, MCP resources and prompts that messages mention, and fits them to the model."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Final

from longwatch.agent.history import estimated_tokens, has_attached_files
from longwatch.agent.permissions import Authoriser, may_use_path, not_shared_error
from longwatch.agent.requester import Requesters
from longwatch.agent.result_storage import store_result
from longwatch.agent.run_limits import EffectiveLimits
from longwatch.agent.run_log import RunLog
from longwatch.attachments.stager import Stager
from longwatch.attachments.token_budget import AttachmentFitter
from longwatch.backends.contract import Backend
from longwatch.core.attachments import check_count
from longwatch.core.config import Config
from longwatch.core.errors import UserError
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
from longwatch.mcp.requester import Requester
from longwatch.mcp.results import McpResult, ServerError
from longwatch.mcp.servers import Servers
from longwatch.store.database import CannotSave
from longwatch.system.paths import real_path
from longwatch.tools.argument_paths import paths_in_arguments

_LEAST_SHARE: Final = 0.01


@dataclass(eq=False)
class Attacher:
    _log: RunLog
    _limits: EffectiveLimits
    _authoriser: Authoriser
    _requesters: Requesters
    _backend: Backend
    _servers: Servers
    _stager: Stager
    _config: Callable[[], Config]

    def __post_init__(self) -> None:
        self._share = ATTACHMENT_SHARE
        self._warnings_given: set[str] = set()

    async def fit_to_model(self) -> None:
        """Cut attachments to fit, and warn the user. Call it before each request: the model may change."""
        history = self._log.history
        if not any(map(has_attached_files, history.messages)):
            return
        model = await self._backend.describe(self._log.model)
        room = int((model.context_window or ASSUMED_WINDOW) * self._share)
        can_read = model.tools and "read" in self._limits.tool_list().names
        fitting = AttachmentFitter(self._log.store.blobs, room, can_read, model.images, model.pdfs)
        history.fit(fitting)
        unanswered = takewhile(lambda each: isinstance(each, UserMessage), reversed(history.stored_messages))
        for message in filter(has_attached_files, unanswered):
            rest = "It can read and search the rest." if can_read else "It has no tool to read the rest."
            if cut := ", ".join(fitting.truncated_names(message)):
                self._warn_once(f"{model.id} has room for only a part of {cut}. {rest}")

    async def shrink(self) -> bool:
        """Quarter the attachments' room. If the history gets little shorter, restore it and return False."""
        before = sum(map(estimated_tokens, self._log.history.messages))
        if self._share <= _LEAST_SHARE:
            return False
        self._share /= 4
        await self.fit_to_model()
        if sum(map(estimated_tokens, self._log.history.messages)) < before * 0.8:
            return True
        self._share *= 4
        return False

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings_given:
            self._warnings_given.add(text)
            self._log.warn(text)

    async def attach_mentions(self) -> None:
        """Journal a message with the files, MCP resources and MCP prompts that new user texts name."""
        texts = [*_new_user_texts(self._log.history.messages)][::-1]
        if not texts:
            return
        servers = [server.name for server in self._servers.in_folder(self._log.folder)]
        uses = [use for text in texts if (use := parse_prompt_use(text)) and use.server in servers]
        mentions = mentions_in("\n".join(texts), servers)
        attachments = [await self._attach_mcp_prompt(use) for use in uses]
        attachments += [await self._attach_mcp_resource_or_error(each) for each in mentions]
        paths = self._real_paths_among(paths_in("\n".join(texts), servers))
        # An earlier message may be a member's, from a turn that was stopped before it got this far.
        newest = paths_in(texts[-1], servers)
        attachments += [await self._attach_path_or_error(each, is_theirs=each in newest) for each in paths]
        if attachments:
            self._log.record(UserMessage(text="", attachments=tuple(attachments), author="longwatch"))

    def _real_paths_among(self, words: Sequence[str]) -> list[str]:
        """Return the @words that are paths, or raise UserError if they are too many.

        `@property` is one only if that file exists; one that leads out always is.
        """
        folder = self._log.folder
        meant = [word for word in words if points_outside(word) or os.path.lexists(folder / word)]
        check_count(len(meant))
        return meant

    async def _attach_path_or_error(self, written: str, *, is_theirs: bool) -> Attachment:
        folder, staged = self._log.folder, self._log.store.staged
        try:
            async with self._open_requester(f"Reading {written}") as requester:
                path = real_path(written, folder)
                if not await self._authoriser.may_read_mention(written, path, requester, is_theirs=is_theirs):
                    raise UserError(
                        f"{written} is outside the chat's folder, or is guarded. Attach it as a file."
                    )
                may_list = self._authoriser.search_filter("read")
                attachment = await self._stager.stage(new_id(), written, path, may_list, requester.report)
        except CannotSave:
            raise
        except UserError as error:
            return Attachment(name=written, text=f"[@{written} was not attached. {error}]", error=str(error))
        staged.move_to_chat([attachment], self._log.chat_id)
        return attachment

    async def _attach_mcp_prompt(self, use: PromptUse) -> Attachment:
        """Get a server's prompt. Without it the message means nothing, so a failure fails the turn."""
        server, name = self._servers.get(use.server), f"/{use.server}:{use.name}"
        async with self._open_requester(f"Getting {name}") as requester:
            prompt = (await server.connected_catalog()).prompt(use.name)
            arguments = prompt_arguments(use, prompt)
            try:
                answer = await requests.get_prompt(server, prompt.name, arguments, requester)
            except ServerError as error:
                raise UserError(f"{name} could not be had. {error}") from None
        return self._store_as_attachment(name, f"By {name}, the user asks:", answer)

    async def _attach_mcp_resource_or_error(self, mention: Mention) -> Attachment:
        server, name = self._servers.get(mention.server), str(mention)
        try:
            async with self._open_requester(f"Reading {name}") as requester:
                access, config = self._log.current.access, self._config()
                paths = paths_in_arguments(mention.uri, folder := self._log.folder)
                outside = (path for path in paths if not path.is_relative_to(folder))
                if not all(may_use_path(access, path, config) for path in outside):
                    raise not_shared_error(mention.uri, config)
                answer = await requests.read_resource(server, mention.uri, requester)
        except CannotSave:
            raise
        except UserError as error:
            told, whole = self._log.redact_error(str(error), known=mention.uri)
            return Attachment(name=name, text=f"[{name} could not be read. {told}]", error=whole)
        return self._store_as_attachment(name, f"The user attached {name}, which holds:", answer)

    def _store_as_attachment(self, name: str, heading: str, answer: McpResult) -> Attachment:
        store, text = self._log.store, self._log.store.masked(answer.text)
        kept = store_result(store.blobs, self._log.chat_id, text, answer.images, answer.files)
        return Attachment(name=name, text=f"{heading}\n{kept.text}", images=kept.images, files=kept.files)

    def _open_requester(self, doing: str) -> contextlib.AbstractAsyncContextManager[Requester]:
        """Show `doing` as the run's activity, and open a requester."""
        self._log.set_activity(Activity.USING_TOOL, doing)
        return self._requesters.open(doing)


def _new_user_texts(messages: Sequence[Message]) -> Iterator[str]:
    """Yield the user's texts since the last reply or attachment, newest first."""
    for message in reversed(messages):
        if not isinstance(message, UserMessage) or (message.author == "longwatch" and not message.text):
            return
        if message.author == "user":
            yield message.text
