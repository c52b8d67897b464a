"""Wires the runtime's parts together, and takes them down in order."""

import asyncio
import contextlib
import os
from functools import partial

from longwatch.agent.services import Services
from longwatch.attachments.converter import Converter
from longwatch.attachments.stager import Stager
from longwatch.backends.models import Models
from longwatch.backends.outside.programs import Programs
from longwatch.changes.changes import Changes
from longwatch.changes.worktrees import Worktrees
from longwatch.core.errors import UserError
from longwatch.core.limits import IDLE_EXIT_SECONDS
from longwatch.core.settings import Settings
from longwatch.library.library import Library
from longwatch.mcp.servers import Servers
from longwatch.mcp.surroundings import Surroundings
from longwatch.rpc.notices import (
    DownloadsNotice,
    LibraryNotice,
    PluginsNotice,
    SandboxesNotice,
    SegmentsNotice,
    ServersNotice,
    SettingsNotice,
)
from longwatch.runtime.features.attachments.methods import AttachmentMethods
from longwatch.runtime.features.changes.methods import ChangeMethods
from longwatch.runtime.features.chats.commands import ChatCommands
from longwatch.runtime.features.chats.deletion import DeletedChatFiles
from longwatch.runtime.features.chats.search import ChatSearch
from longwatch.runtime.features.chats.service import ChatService
from longwatch.runtime.features.crews.messaging import CrewMessaging
from longwatch.runtime.features.crews.service import CrewService
from longwatch.runtime.features.crews.worker_wait import WorkerWait
from longwatch.runtime.features.doctor.methods import Doctor
from longwatch.runtime.features.keep_awake.service import KeepAwake
from longwatch.runtime.features.library.methods import LibraryMethods
from longwatch.runtime.features.mcp.config_methods import McpConfigMethods
from longwatch.runtime.features.mcp.manual_requester import ManualRequester
from longwatch.runtime.features.mcp.methods import McpMethods
from longwatch.runtime.features.messages.completion import Completion
from longwatch.runtime.features.messages.methods import MessageMethods
from longwatch.runtime.features.models.local_models import LocalModelMethods
from longwatch.runtime.features.models.providers import ProviderMethods
from longwatch.runtime.features.outside_agents.methods import OutsideAgentMethods
from longwatch.runtime.features.permissions.shared_folders import SharedFolders
from longwatch.runtime.features.plugin_runs import keep_schedules
from longwatch.runtime.features.plugin_runs.commands import PluginCommands
from longwatch.runtime.features.plugin_runs.handler import PluginRuns
from longwatch.runtime.features.plugins.hooks import Hooks
from longwatch.runtime.features.plugins.host import PluginHost
from longwatch.runtime.features.plugins.index import Index
from longwatch.runtime.features.plugins.invocation import PluginServices
from longwatch.runtime.features.plugins.methods import PluginMethods
from longwatch.runtime.features.plugins.segments import Segments
from longwatch.runtime.features.plugins.tools import PluginTool
from longwatch.runtime.features.reload.methods import ReloadMethods
from longwatch.runtime.features.restarts.methods import SandboxMethods
from longwatch.runtime.features.restarts.requests import RestartRequests
from longwatch.runtime.features.restarts.service import RestartRunner, RunPauses
from longwatch.runtime.features.runs.commands import RunCommands
from longwatch.runtime.features.runs.launcher import Launcher
from longwatch.runtime.features.runs.methods import RunMethods
from longwatch.runtime.features.runs.missing_folder import MissingFolderWatch
from longwatch.runtime.features.sandbox.cleanup import SandboxCleanup
from longwatch.runtime.features.schedules.methods import ScheduleMethods
from longwatch.runtime.features.schedules.scheduler import Scheduler
from longwatch.runtime.features.settings.secrets import written_out
from longwatch.runtime.features.terminals.methods import TerminalMethods
from longwatch.runtime.features.terminals.service import TerminalService
from longwatch.runtime.features.workflows.methods import WorkflowMethods
from longwatch.runtime.features.workflows.runner import WorkflowRunner
from longwatch.runtime.features.worktrees.service import ChatWorktrees
from longwatch.runtime.kernel.commands import Commands
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.connections import serve_client
from longwatch.runtime.kernel.event_bus import EventBus
from longwatch.runtime.kernel.folders import Folders
from longwatch.runtime.kernel.inbox import Inbox
from longwatch.runtime.kernel.keyring import Keyring
from longwatch.runtime.kernel.lifecycle import Lifecycle
from longwatch.runtime.kernel.recovery import recover
from longwatch.runtime.kernel.router import Router
from longwatch.runtime.kernel.run_executor import Performers
from longwatch.runtime.kernel.slots import Slots
from longwatch.runtime.kernel.subscriptions import Subscriptions
from longwatch.runtime.kernel.supervisor import Supervisor
from longwatch.runtime.readiness import may_resume
from longwatch.sandbox.sandboxes import Sandboxes
from longwatch.store.database import CannotSave
from longwatch.store.snapshots import snapshot_alerts
from longwatch.store.store import Store
from longwatch.system.children import Children
from longwatch.system.keys import KeyChain
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths
from longwatch.system.sockets import clear_asides, listen
from longwatch.tools.background import Background
from longwatch.tools.shell import Shell
from longwatch.tools.toolbox import Toolbox


class Runtime:
    def __init__(self, paths: Paths, keys: KeyChain) -> None:
        self._paths = paths
        self._keys = keys
        self._hub = hub = EventBus()
        self._store = store = Store(paths.data, hub.publish, keys.mask)
        self._children = children = Children(paths.identity)
        hub.listeners.append(KeepAwake(children, hub.publish).notice)
        self._configuration = configuration = Configuration(
            paths.config_file, self._reconfigure, self._has_working_runs
        )
        self._models = models = Models(configuration.config, keys, children)
        local = LocalModelMethods(
            configuration, models, paths.models, lambda now: hub.publish(DownloadsNotice(downloads=now))
        )
        self._downloads = local.downloads
        self._slots = slots = Slots(lambda: configuration.config().runs.at_once)
        inbox = Inbox(store, configuration, slots, keys.conceal)
        desk, login_shell = ManualRequester(store, configuration, models, inbox), LoginShell(children)
        self._sandboxes = sandboxes = Sandboxes(
            store.sandboxes,
            configuration.config,
            children,
            login_shell,
            paths,
            lambda now: hub.publish(SandboxesNotice(sandboxes=now)),
        )
        self._upkeep = SandboxCleanup(store, sandboxes)
        hub.listeners.append((restarts := RestartRequests(store, sandboxes)).notice)
        surroundings = Surroundings(children, login_shell, sandboxes, keys, paths.tokens, desk)
        self._servers = servers = Servers(
            surroundings,
            lambda states: hub.publish(ServersNotice(servers=states)),
        )
        self._keyring = keyring = Keyring(keys, servers, hub.publish)
        segments = Segments(lambda now: hub.publish(SegmentsNotice(segments=now)))
        self._library = library = Library(
            paths,
            lambda: {*self._plugins.our_commands, *self._plugins.index.commands},
            lambda stock: hub.publish(LibraryNotice(library=stock)),
        )
        hub.listeners.append((rests := WorkerWait(store, slots, inbox)).notice)
        crews = CrewService(store, library, models, rests, lambda: self._supervisor)
        lent = PluginServices(
            store, inbox, keys, paths, children, sandboxes, restarts, crews, segments, hub.publish
        )
        self._plugins: PluginHost = PluginHost(lent, self._take_plugins)
        plugins = self._plugins
        hub.listeners.append((hooks := Hooks(plugins, lent)).notice)
        self._changes = changes = Changes(store, paths, configuration.config, hub.publish, inbox.ask)
        terminals = TerminalService(store, sandboxes, changes, login_shell, hub.publish)
        shell = Shell(sandboxes, Background(terminals), hub.publish, keys.mask)
        self._toolbox = toolbox = Toolbox(
            sandboxes,
            shell,
            restarts,
            servers,
            library,
            store.runs,
            crews,
            CrewMessaging(store, crews, rests),
        )
        stager = Stager(store.staged, Converter(children), paths.uploads, keys.mask)
        self._attachments = AttachmentMethods(store.staged, stager, paths)
        worktrees = Worktrees(children, sandboxes.engines.trusted_path, sandboxes.git)
        self._isolation = isolation = ChatWorktrees(store, changes, worktrees, paths.worktrees)
        hub.listeners += [changes.notice, isolation.notice]
        inbox.settle_worktree = isolation.settle
        services = Services(
            store,
            models,
            models.agents,
            Programs(surroundings),
            toolbox,
            library,
            servers,
            sandboxes,
            changes,
            isolation.enter,
            inbox,
            rests,
            hooks,
            stager,
            paths,
            configuration.config,
            keys.mask,
            keyring.loaded,
        )
        performers = Performers(
            PluginRuns(plugins, lent), partial(WorkflowRunner, services, crews, isolation)
        )
        self._supervisor: Supervisor = Supervisor(services, slots, performers, terminals)
        supervisor = self._supervisor
        launcher = Launcher(services, configuration, supervisor)
        self._may_resume = partial(may_resume, services, configuration)
        self._folder_watch = MissingFolderWatch(store, supervisor, self._may_resume)
        self._leftovers = DeletedChatFiles(store, paths, configuration.config)
        hub.listeners += [self._folder_watch.notice, self._leftovers.notice]
        chats = ChatService(services, configuration, supervisor, plugins, self._leftovers)
        runs = RunMethods(services, supervisor, configuration, chats, hub, launcher, inbox)
        crew_methods = WorkflowMethods(store, chats, launcher)
        commands = Commands(store, servers, plugins.ready)
        plugins.our_commands = commands.own
        self._scheduler = scheduler = Scheduler(store, configuration, chats, launcher, commands)
        schedules = ScheduleMethods(store, configuration, chats, launcher, commands, scheduler.wake)
        RunCommands(store, chats, launcher, runs, schedules, library).add_to(commands)
        ChatCommands(chats, servers, library).add_to(commands)
        commands.add_source(PluginCommands(plugins, store, chats, launcher).entries)
        (library_methods := LibraryMethods(library)).add_to(commands)
        reloading = ReloadMethods(configuration, plugins, servers, library, store, scheduler.wake)
        reloading.add_to(commands)
        (doctor := Doctor(services, configuration, keys, models, plugins)).add_to(commands)
        pauses = RunPauses(store, supervisor, configuration)
        self._swaps = RestartRunner(store, sandboxes, pauses, configuration, servers.restart_confined_in)
        (sandbox_methods := SandboxMethods(store, sandboxes, restarts, self._swaps)).add_to(commands)
        sharing = SharedFolders(store, configuration)
        self.router = Router(store, keyring.loaded, sharing.check)
        self.lifetime = Lifecycle(
            hub, self.router.routes, lambda: store.alerts() + snapshot_alerts(paths.snapshots)
        )
        self.router.serve(
            *(self.lifetime, configuration, inbox, chats, runs, schedules, commands, local, Folders()),
            MessageMethods(store, configuration, launcher, runs, chats, commands, library, crew_methods),
            crew_methods,
            Subscriptions(
                store,
                configuration,
                servers,
                local.downloads,
                plugins,
                segments,
                library,
                sandboxes,
                terminals.last_lines,
                keyring,
            ),
            TerminalMethods(terminals),
            PluginMethods(plugins, configuration, store),
            ChatSearch(store),
            ChangeMethods(store, changes),
            reloading,
            sharing,
            self._attachments,
            doctor,
            library_methods,
            sandbox_methods,
            keyring,
            ProviderMethods(configuration, models, keys, paths),
            McpMethods(configuration, servers, desk),
            Completion(services, commands),
            McpConfigMethods(configuration, servers, keys),
            OutsideAgentMethods(configuration, models.agents, services.programs, keys, paths),
        )

    async def run(self) -> None:
        self._keyring.start()
        await self._children.end_all()
        clear_asides(self._paths)
        await self._sandboxes.recover()
        await self._changes.recover()
        await self._library.reload()  # A run that resumes needs its role.
        self._plugins.start()
        recover(self._store, self._supervisor, may_resume=self._may_resume)
        self._swaps.start()
        self._isolation.start()
        self._attachments.sweep()
        watching = [
            asyncio.create_task(each.run()) for each in (self._scheduler, self._folder_watch, self._leftovers)
        ]
        stop_listening = await listen(self._paths, partial(serve_client, self.router, self._hub))
        reason = await self.lifetime.run(self._attend, IDLE_EXIT_SECONDS)
        stop_listening()
        for task in watching:
            task.cancel()
        self._attachments.close()
        self._attend()
        await self._swaps.close()
        await self._supervisor.close(reason)
        await asyncio.gather(
            self._plugins.close(), self._servers.close(), self._models.close(), self._downloads.close()
        )
        await self._supervisor.close(reason)  # A client that was still connected may have started one.
        await self._changes.wait_for_records()
        await self._isolation.close()
        await self._upkeep.close()
        await self._children.end_own()
        self._keyring.close()

    def close(self) -> None:
        self._changes.close()
        self._store.close()

    def _attend(self) -> bool:
        """Keep the heartbeat, and say whether there is work to stay for."""
        if self._supervisor.busy:
            with contextlib.suppress(UserError):  # A disk that fails is reported by the runs themselves.
                self._store.beat()
        downloading = any(download.state == "running" for download in self._downloads.all)
        scheduled = any(schedule.enabled for schedule in self._store.schedules.all())
        return (
            self._supervisor.busy
            or self._swaps.busy
            or self._store.journal.has_lock_waiters()
            or bool(self._folder_watch.waiting)
            or downloading
            or scheduled
            or any(each.run or each.wish for each in self._store.prompts.open())
        )

    def _has_working_runs(self) -> bool:
        return any(run.live and run.holds_its_chat for run in self._store.runs.unended())

    def _reconfigure(self, settings: Settings) -> None:
        for provider in settings.config.providers.values():
            self._keys.conceal(os.environ.get(provider.api_key_env or "", "").strip())
        # They are in the settings, and so in the receipt of each change to them.
        for value in written_out(settings.config):
            self._keys.conceal(value)
        self._servers.configure(settings.config.mcp)
        self._plugins.configure(settings.config.plugins)
        self._slots.admit()
        self._upkeep.reconfigure()
        self._hub.publish(SettingsNotice(settings=settings))

    def _take_plugins(self, index: Index) -> None:
        self._toolbox.take({name: PluginTool(offered) for name, offered in index.tools.items()})
        if not any(state.status == "loading" for state in index.states):
            self._configuration.take_added_tools(tuple(self._toolbox.added))
            with contextlib.suppress(CannotSave):
                keep_schedules(self._store, index, self._configuration.settings().zone)
            self._scheduler.wake()
        self._hub.publish(PluginsNotice(plugins=index.states))
