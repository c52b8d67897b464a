"""Decides whether a call may run, asks the user where needed, and keeps members in shared folders."""

import glob
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Final

from longwatch.agent.hooks import HookDecision, Hooks, PromptInbox, ProposedCall
from longwatch.agent.run_log import RunLog
from longwatch.core.access import Level
from longwatch.core.changes import Worktree
from longwatch.core.chats import Chat
from longwatch.core.config import Config
from longwatch.core.errors import Denied, UserError
from longwatch.core.forms import Option
from longwatch.core.invisible_characters import reveal_newlines
from longwatch.core.messages import ToolCall
from longwatch.core.permissions import Access, Effect, Mode, Rule, Verdict, judge, narrow_rule, restriction
from longwatch.core.prompts import UNSANDBOXED, Prompt
from longwatch.core.record import new_id
from longwatch.mcp.requester import Requester
from longwatch.sandbox.boundary import Reach, secret_paths
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.system.paths import ignores_case, real_path
from longwatch.tools.tool import Arguments, Preview, Tool, ToolContext


def may_use_path(access: Level, path: Path, config: Config) -> bool:
    """Whether someone with this access may work at a path, wherever its links lead now."""
    return access.is_at_least(Level.TRUSTED) or any(
        real_path(path).is_relative_to(real_path(shared)) for shared in config.shared_folders
    )


def may_work_in(access: Level, chat: Chat, config: Config) -> bool:
    """Whether someone with this access may work in a chat. For a worker's, pass the user's chat above it."""
    is_own = chat.scratch and chat.started_by is Level.MEMBER
    return is_own or may_use_path(access, Path(chat.own_folder), config)


def check_may_work_in(access: Level, chat: Chat, config: Config) -> None:
    if not may_work_in(access, chat, config):
        raise not_shared_error("This chat's folder" if chat.scratch else chat.own_folder, config)


def not_shared_error(what: str, config: Config) -> Denied:
    shared = ", ".join(config.shared_folders)
    return Denied(
        f"{what} is not shared with members. Ask the owner to share it under Permissions in Settings."
        + (f" The shared folders are: {shared}." if shared else "")
    )


_RUN_BY_GIT: Final = "git runs or obeys this file, outside the sandbox"


@dataclass(eq=False)
class Authoriser:
    _log: RunLog
    _inbox: PromptInbox
    _hooks: Hooks
    _sandboxes: Sandboxes
    _config: Callable[[], Config]

    async def authorise(
        self,
        call: ToolCall,
        tool: Tool[Any],
        arguments: Arguments,
        access: Access,
        context: ToolContext,
        decision: HookDecision,
    ) -> bool:
        """Authorise a call, asking the user if that is needed. Raises Denied or UserError if it may not run.

        Returns True if the user agreed to run it outside the sandbox, which has stopped working.
        Returns False for every other call that may run.
        """
        # A plugin that allows a call has seen its arguments, and so the paths among them.
        by_plugin = [Rule(action=Verdict.ALLOW, path=path) for path in (None, context.folder.anchor)]
        verdict = self._verdict_or_deny(access, context.folder, by_plugin if decision.allowed else [])
        prompt = self._log.find_prompt(call, "approval")
        changes_hooks = await self._must_ask_about_git_hooks(access, context.folder)
        if prompt is None:
            lost = await self._lost_sandbox_warning(access, context.folder)
            caution = "; ".join(filter(None, (decision.caution, _RUN_BY_GIT * changes_hooks)))
            if verdict is Verdict.ALLOW and not (caution or lost or self._log.history.may_have_run(call)):
                return False
            preview = await self._preview(tool, arguments, context, access)
            prompt = self._approval_prompt(call, access, preview, context, caution or lost)
            if lost:
                both = "\n".join(dict.fromkeys((prompt.caution, lost)))
                prompt = prompt.but(caution=both, sandbox_lost=True)

        prompt = await self._inbox.ask(prompt)
        if prompt.answer not in ("allow", "always"):
            raise Denied("The user denied this call." + (f" They say: {prompt.note}" if prompt.note else ""))

        try:
            access = await tool.access(arguments, context)
            preview = await self._preview(tool, arguments, context, access)
        except UserError as error:
            raise UserError(
                f"Something changed since this call was previewed, so it did not run. {error}"
            ) from error
        if _approval_digest(access, preview) != prompt.binds:
            raise UserError(
                f"{access.host} leads to another address since this call was previewed, so it did not run."
                if access.host
                else "The file changed since this call was previewed, so it did not run. Read it again."
            )
        self._verdict_or_deny(access, context.folder)
        if changes_hooks and access.path:
            self._sandboxes.git.approve(Path(access.path))
        return prompt.sandbox_lost

    def search_filter(self, tool: str) -> Callable[[Path], bool]:
        """Return a test for the paths that a search may read unasked. It can be used on a thread."""
        return search_filter(self._config(), self._sandboxes, tool, self._log.folder, self._worktrees())

    async def may_read_mention(self, name: str, path: Path, requester: Requester, *, is_theirs: bool) -> bool:
        """Say whether a path in a message may be attached unasked.

        Plugins' guards are skipped if `is_theirs` and the run is trusted: naming the path approves it.
        """
        folder = self._log.folder
        written = Path(os.path.normpath(folder / name))
        access = Access("read", Effect.READ, path, link=None if path == written else written)
        try:
            if self._verdict_or_deny(access, folder) is not Verdict.ALLOW:
                return False
        except Denied:
            return False
        run, proposal = self._log.current, ProposedCall(access, {"path": name})
        if is_theirs and run.access.is_at_least(Level.TRUSTED):
            return True
        return not await self._hooks.objects_to(proposal, self._log.chat, run, requester)

    def _verdict_or_deny(self, access: Access, folder: Path, more: Sequence[Rule] = ()) -> Verdict:
        """Return ALLOW or ASK by the mode, the rules and the sandbox, or raise Denied."""
        if not (level := self._log.current.access).is_at_least(
            Level.TRUSTED
        ):  # The folder may be unshared now.
            check_may_work_in(level, self._log.chats[0], self._config())
        path = Path(access.path) if access.path else None
        is_ours = path and any(map(path.is_relative_to, self._sandboxes.paths.private))
        if path and is_ours:
            if access.effect is Effect.READ and self._log.store.blobs.belongs_to(self._log.chat_id, path):
                return Verdict.ALLOW
            if access.effect is not Effect.READ or path.is_relative_to(real_path(self._sandboxes.paths.data)):
                raise Denied(
                    f"{path} is part of Longwatch's own config or data, which file tools leave alone."
                )
        mode = self._effective_mode(access)
        if any(rule.action is not Verdict.ALLOW for rule in self._rules()):
            places = {folder, *(Path(name).parent for name in access.all_paths)}
            access = replace(access, ignore_case=any(map(ignores_case, places)))
        verdict = judge(access, mode, [*self._rules(), *more], folder)
        is_shared = path is not None and not is_ours and self._is_reference_or_attached(path, folder)
        if path and self._sandboxes.confines:
            self._check_sandbox_boundary(path, access.effect, folder, is_shared=is_shared)
        if path and is_shared and access.effect is Effect.READ and may_use_path(level, path, self._config()):
            verdict = restriction(access, self._rules(), folder) or Verdict.ALLOW
        if verdict is Verdict.DENY:
            read_only = mode is Mode.READ_ONLY
            cause = "this chat is in read-only mode" if read_only else "a rule of the user's forbids it"
            raise Denied(f"This call was denied: {cause}. Do not try to get around that.")
        return verdict

    async def _must_ask_about_git_hooks(self, access: Access, folder: Path) -> bool:
        """Say whether a file tool would change what git runs. With a sandbox, that asks in every mode."""
        sandboxes = self._sandboxes
        if access.effect is not Effect.EDIT or access.path is None:
            return False
        if not sandboxes.confines and (
            self._effective_mode(access) is Mode.ALL or access.changes_git(folder)
        ):
            return False  # With no sandbox, such an edit is judged like a command.
        return await sandboxes.git.is_control_file(sandboxes.writable_area(folder), Path(access.path))

    async def _lost_sandbox_warning(self, access: Access, folder: Path) -> str:
        """For a command, try to restore a lost sandbox, and return a warning if it stays lost."""
        if access.effect is not Effect.ACT or access.command is None:
            return ""
        await self._sandboxes.retry_if_lost()
        why = (await self._sandboxes.describe(folder)).lost
        return why and f"This would run with no sandbox, and with your rights. {why}"

    def _is_reference_or_attached(self, path: Path, folder: Path) -> bool:
        shared = [*map(Path, self._log.history.folders), *self._sandboxes.reference_folders(folder)]
        return any(map(path.is_relative_to, shared))

    def _check_sandbox_boundary(self, path: Path, effect: Effect, folder: Path, *, is_shared: bool) -> None:
        reach = self._sandboxes.boundary(folder, self._log.history.folders).reach(path)
        if reach is Reach.NONE and (is_shared or path.is_relative_to(folder)):
            raise Denied(f"This call was denied: the sandbox hides {path}.")
        if reach is Reach.NONE:
            raise Denied(
                f"This call was denied: {path} is outside the sandbox. To read there, call request_restart "
                "with its folder in mounts, or ask the user to attach it."
            )
        if reach is Reach.READ and effect is not Effect.READ:
            raise Denied(f"This call was denied: {path} is read-only in the sandbox.")

    def _effective_mode(self, access: Access) -> Mode:
        """Return the chat's mode, lowered to asking for a member and for `fetch` with no network grant."""
        chat = self._log.chat
        gets_out = access.host is not None and not self._sandboxes.has_network(Path(chat.folder))
        must_ask = gets_out or not self._log.current.access.is_at_least(Level.TRUSTED)
        return Mode.ASK if must_ask and chat.mode is not Mode.READ_ONLY else chat.mode

    def _rules(self) -> list[Rule]:
        return _rules_in(self._config(), self._log.folder, self._worktrees())

    def _worktrees(self) -> list[Worktree]:
        return [chat.worktree for chat in self._log.chats if chat.worktree]

    async def _preview(
        self, tool: Tool[Any], arguments: Arguments, context: ToolContext, access: Access
    ) -> Preview:
        """Return the tool's preview. For a path outside the folder, an error gives a generic one."""
        try:
            return await tool.preview(arguments, context)
        except UserError:
            if not access.is_outside(context.folder):
                raise
            # Even "that text is not in the file" tells of a file that the user has not let the model see.
            return Preview(f"Let {tool.name} try this?", arguments.model_dump_json(indent=2))

    def _approval_prompt(
        self, call: ToolCall, access: Access, preview: Preview, context: ToolContext, guarded: str
    ) -> Prompt:
        caution = UNSANDBOXED if access.command and not self._sandboxes.confines else ""
        if access.host and not self._sandboxes.has_network(context.folder):
            caution = "this folder has no network grant"
        if access.is_outside(context.folder) or access.mentioned_outside(context.folder):
            caution = "outside the folder"
        caution = guarded or caution
        if doubtful := self._log.history.may_have_run(call):
            caution = "outcome unknown: this may have run already"
        rule, subject = narrow_rule(access, context.folder)
        # Offer "always" only where the saved rule would really spare the next question.
        then = judge(access, self._effective_mode(access), [*self._rules(), rule], context.folder)
        always = [Option(value="always", label=f"Always allow {subject} here", description=str(rule))]
        if doubtful or guarded or then is not Verdict.ALLOW:
            always = []
        return Prompt(
            id=new_id(),
            run=self._log.run,
            chat=self._log.chat_id,
            kind="approval",
            origin=access.tool,
            title=preview.title,
            detail=reveal_newlines(preview.detail) if "\n" in str(access.path) else preview.detail,
            caution=caution,
            diff=preview.diff and self._log.store.masked(preview.diff),
            options=(Option(value="allow", label="Allow once"), *always, Option(value="deny", label="Deny")),
            call=call.id,
            binds=_approval_digest(access, preview),
            rule=rule.but(folder=self._log.chats[0].own_folder) if always else None,
            opened_at=time.time(),
        )


def search_filter(
    config: Config, sandboxes: Sandboxes, tool: str, folder: Path, worktrees: Sequence[Worktree] = ()
) -> Callable[[Path], bool]:
    """Return a test of whether a search may show a path: not private, secret or restricted by a rule."""
    every_rule = _rules_in(config, folder, worktrees)
    rules = [rule for rule in every_rule if rule.path and rule.action is not Verdict.ALLOW]
    private = cache(lambda: sandboxes.paths.private)
    hidden = cache(partial(secret_paths, folder, sandboxes.paths)) if sandboxes.confines else frozenset
    folds = cache(ignores_case)

    def is_restricted(path: Path) -> bool:
        access = Access(tool, Effect.READ, path, ignore_case=folds(folder) or folds(path.parent))
        return restriction(access, rules, folder) is not None

    return lambda path: not (path in private() or path in hidden() or (rules and is_restricted(path)))


def _rules_in(config: Config, folder: Path, worktrees: Sequence[Worktree]) -> list[Rule]:
    """Return the resolved rules. In a worktree, those for the files that it was copied from hold too."""
    rules = [each for rule in config.permissions.rules for each in _resolve_rule(rule, folder)]
    for worktree in worktrees:
        rules += [_rule_for_worktree(rule, worktree) for rule in rules]
    return rules


def _rule_for_worktree(rule: Rule, worktree: Worktree) -> Rule:
    def moved(path: str | None) -> str | None:
        is_there = path and Path(path).is_relative_to(worktree.repository)
        return path and (worktree.top + path.removeprefix(worktree.repository) if is_there else path)

    return rule.but(folder=moved(rule.folder), path=moved(rule.path))


def _approval_digest(access: Access, preview: Preview) -> str:
    """Hash what the user is shown, so that an approval holds only while that is unchanged."""
    return hashlib.sha256(ascii((access, preview)).encode()).hexdigest()


def _resolve_rule(rule: Rule, folder: Path) -> Iterator[Rule]:
    """Yield the rule with its paths resolved, as those of calls are.

    One that restricts holds both as it is written and where its links lead. One that allows follows no link
    in the folder, where the agent could have made it.
    """
    if rule.folder and _is_absolute(rule.folder):
        rule = rule.but(folder=real_path(rule.folder).as_posix())
    if not rule.path:
        yield rule
        return
    target = real_path(rule.path, folder)
    followed = rule.but(path=target.as_posix())
    if rule.action is Verdict.ALLOW:
        is_within = Path(rule.path).is_relative_to(glob.escape(rule.folder or str(folder)))
        yield followed if _is_absolute(rule.path) and not is_within else rule
    else:
        yield from [rule] if target == folder / rule.path else [rule, followed]


def _is_absolute(path: str) -> bool:
    return path.startswith("~") or Path(path).is_absolute()
