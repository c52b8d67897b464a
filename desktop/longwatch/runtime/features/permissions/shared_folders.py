"""Sharing folders with members, and refusing a member's requests about any other."""

from pathlib import Path
from typing import Any

from pydantic import JsonValue

from longwatch.agent.permissions import check_may_work_in, may_use_path, may_work_in, not_shared_error
from longwatch.core.access import Level
from longwatch.core.changes import Scope
from longwatch.core.config import Settings
from longwatch.rpc.methods.mcp import ListResources, ReadResource
from longwatch.rpc.methods.settings import ShareFolder
from longwatch.rpc.requests import Mutation, Request
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.folders import absolute_path, existing_folder
from longwatch.runtime.kernel.router import Transaction, endpoint
from longwatch.store.store import Store
from longwatch.tools.argument_paths import paths_in_arguments


class SharedFolders:
    def __init__(self, store: Store, config: Configuration) -> None:
        self._store = store
        self._config = config

    @endpoint(Transaction.ATOMIC)
    def share_or_unshare_folder(self, request: ShareFolder) -> Settings:
        folder = existing_folder(request.folder) if request.shared else absolute_path(request.folder)
        listed = self._config.checked().shared_folders
        others = [each for each in listed if absolute_path(each) != folder]
        folders: list[JsonValue] = [*others, *[str(folder)] * request.shared]
        return self._config.change((("shared_folders",), folders or None))

    def check(self, asked: Request[Any], access: Level) -> None:
        """Refuse a member's request that names an unshared folder, or would act in a chat there.

        It goes by the names of the fields, so that a new method is covered without asking to be.
        """
        if access.is_at_least(Level.TRUSTED):
            return
        fields = dict(asked)
        if folder := fields.get("folder"):
            self._require_shared_path(folder)
        if isinstance(scope := fields.get("scope"), Scope):  # A diff shows the folder's files.
            self._require_shared_chat(scope.chat, scope.run)
        if isinstance(asked, Mutation):
            self._require_shared_chat(fields.get("chat"), fields.get("run"))
        if isinstance(asked, ListResources | ReadResource):
            server = self._config.current().mcp.get(asked.server)
            if server and server.folder:
                self._require_shared_path(server.folder)
            for path in paths_in_arguments(fields.get("uri"), Path.home()):
                self._require_shared_path(str(path))

    def _require_shared_chat(self, chat_id: str | None, run: str | None) -> None:
        for each in filter(None, (chat_id, run and self._store.runs.get(run).chat)):
            check_may_work_in(Level.MEMBER, self._store.chats.lead_of(each), self._config.current())

    def _require_shared_path(self, written: str) -> None:
        path, config = absolute_path(written), self._config.current()
        # A scratch folder or a worktree is in no shared folder, and goes by its chat.
        if not may_use_path(Level.MEMBER, path, config) and not any(
            path == Path(chat.folder) and may_work_in(Level.MEMBER, chat, config)
            for chat in self._store.chats.all()
        ):
            raise not_shared_error(written, config)
