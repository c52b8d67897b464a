"""Sends each tab's outbox to the runtime in order, and stops, suspends or resumes the current run."""

import asyncio
import uuid
from typing import Final

from PySide6.QtCore import QObject, Signal

from longwatch.core.errors import UserError
from longwatch.core.runs import Delivery, Run, Status
from longwatch.core.terminals import parse_terminal_command
from longwatch.core.wording import one_line
from longwatch.rpc.client import Disconnected
from longwatch.rpc.methods.chats import Send, Sent
from longwatch.rpc.methods.runs import ResumeRun, StopRun, SuspendRun
from longwatch.rpc.methods.runtime import Hello
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.attachments.draft_files import DraftFiles
from longwatch.ui.composer.box import Composer, ComposerState
from longwatch.ui.composer.queued_messages import QueuedMessageList
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import TabOptions
from longwatch.ui.shell.tabs import Tabs
from longwatch.ui.shell.window_memory import OutgoingMessage, Tab

_LAST_SEND_SECONDS: Final = 5.0


class Outbox(QObject):
    sent = Signal()
    """The runtime accepted a message of the tab in front."""
    terminal_started = Signal(object)

    def __init__(
        self, state: State, tabs: Tabs, options: TabOptions, drafts: DraftFiles, composer: Composer
    ) -> None:
        super().__init__(composer)
        self._state, self._tabs, self._options, self._composer = state, tabs, options, composer
        self._drafts = drafts
        self._tasks = Tasks(self, composer.show_error)
        self._sending: dict[Tab, asyncio.Task[object]] = {}
        self._deliveries: dict[Tab, list[Delivery]] = {}
        """One for each message in an outbox that is being sent."""
        self._queued_list: QueuedMessageList | None = None
        self._blocked: dict[Tab, str] = {}
        """Refusals that hold only while there is no runtime, or nothing to answer."""
        composer.submitted.connect(self._start_sending)
        composer.stop_requested.connect(lambda: self.control_current_run(StopRun))
        tabs.changed.connect(composer.load_current_draft)
        for signal in (tabs.changed, state.runs_changed, state.plugins_changed, options.models.changed):
            signal.connect(self._update_composer)
        for signal in (state.link_changed, state.settings_changed, state.plugins_changed, options.changed):
            signal.connect(self._clear_errors_if_unblocked)
        self._start_sending(Delivery.STEER)  # What was sent before the window was complete.

    def _clear_errors_if_unblocked(self) -> None:
        if self._blocked and not self._is_blocked():
            for tab, refusal in self._blocked.items():
                if tab.error == refusal:
                    tab.error = ""
            self._blocked.clear()
            self._composer.refresh()

    async def wait_for_messages_in_flight(self) -> None:
        """Wait a few seconds at most for the messages that are being sent."""
        if self._sending:
            await asyncio.wait(self._sending.values(), timeout=_LAST_SEND_SECONDS)

    def _is_blocked(self) -> bool:
        """Whether nothing can be sent: the runtime is down, or the model or chat plugin is missing."""
        absent = bool((plugin := self._options.chat_plugin()) and plugin.absence)
        return self._state.link.state is LinkState.DOWN or self._options.needs_setup or absent

    def _takes_steering(self, tab: Tab) -> bool:
        turn = self._state.turn_of(tab.chat)
        if turn and turn.routine and turn.routine.kind != "chat":
            return False
        if plugin := self._options.chat_plugin(tab):
            return plugin.type.steering
        # Any agent takes a message between the turns of a loop, and when its run resumes.
        if turn and turn.kind != "loop" and turn.status is not Status.SUSPENDED:
            chat = self._state.chats.get(turn.chat)
            about = self._options.models.info(chat.model if chat else None)
            return not (about and about.agent) or about.agent.capabilities.steering
        return True

    def _composer_state(self) -> ComposerState:
        turn, plugin = self._options.turn, self._options.chat_plugin()
        if turn:
            steering = self._takes_steering(self._tabs.current)
            hint = f"{_placeholder_for(turn, steering=steering)}, or type / for commands"
            return ComposerState(hint, running=True, steering=steering)
        if worker := self._options.worker:
            return ComposerState(f"Send {one_line(worker.name, 40)} a follow-up, or type / for commands")
        if plugin is None:
            return ComposerState()
        usual = f"Write to {plugin.title}, or type / for commands"
        return ComposerState(plugin.status_text if plugin.absence else usual)

    def control_current_run(self, request: type[StopRun | SuspendRun | ResumeRun]) -> None:
        """Ask the runtime to stop, suspend or resume the current chat's run, if it has one."""
        if turn := self._options.turn:
            self._tasks.start(self._state.link.call(request(run=turn.id)))

    def _update_composer(self) -> None:
        turn = self._options.turn
        self._composer.show_state(self._composer_state())
        messages = turn.queued if turn else ()
        if messages and not self._queued_list:
            self._queued_list = QueuedMessageList(self._state.link, self._composer)
        if self._queued_list:
            self._queued_list.show_messages(self._tabs.current.chat, messages)

    def _start_sending(self, delivery: str) -> None:
        tab = self._tabs.current
        if tab.outbox:
            deliveries = self._deliveries.setdefault(tab, [])
            deliveries += [Delivery(delivery)] * (len(tab.outbox) - len(deliveries))
            if tab not in self._sending:
                self._sending[tab] = self._tasks.start(self._send_all_messages(tab))

    async def _send_all_messages(self, tab: Tab) -> None:
        """Send a tab's outbox in order. On an error, show it and move what is left back to the draft."""
        try:
            if self._state.settings is None:
                await self._state.link.call(Hello())  # The options depend on the settings.
            while tab.outbox:
                await self._send_next_message(tab)
        except UserError as error:
            tab.error = str(error)
            if self._is_blocked():
                self._blocked[tab] = tab.error
        finally:
            del self._sending[tab], self._deliveries[tab]
            tab.return_outbox_to_draft()
        self._tabs.changed.emit()

    async def _send_next_message(self, tab: Tab) -> None:
        """Send the outbox's first message, making the tab's chat if it has none. May raise `UserError`."""
        message, delivery = tab.outbox[0], self._deliveries[tab][0]
        text = message.text
        is_command = text.startswith("/") or parse_terminal_command(text)
        if tab is self._tabs.current and self._options.needs_setup and not is_command:
            raise UserError("Choose a model first. Your message stays here meanwhile.")
        if (plugin := self._options.chat_plugin(tab)) and plugin.absence and not is_command:
            raise UserError(
                f"{plugin.status_text} See Plugins in Settings. Your message stays here meanwhile."
            )
        request = Send(text=text, attachments=await self._drafts.wait_for_uploads(tab, message))
        if delivery is Delivery.STEER and not self._takes_steering(tab):
            delivery = Delivery.QUEUE
        if tab.chat:
            sent = await self._send_once(message, request.but(chat=tab.chat, delivery=delivery))
        else:
            sent = await self._send_once(message, request.but(options=self._options.for_first_message(tab)))
            self._tabs.assign_chat(tab, sent.chat.id)
        del tab.outbox[0], self._deliveries[tab][0]
        self._drafts.forget_sent_files(message.files)
        if sent.run.terminal:
            self.terminal_started.emit(sent.run)
        if tab is self._tabs.current:
            self.sent.emit()

    async def _send_once(self, message: OutgoingMessage, request: Send) -> Sent:
        """Send a message under an id that it keeps until answered, even through the draft and a relaunch."""
        earlier, message.request = message.request, message.request or uuid.uuid4().hex
        try:
            return await self._state.link.call(request.but(request_id=message.request))
        except UserError as error:
            if not isinstance(error, Disconnected):
                message.request = earlier
            raise


def _placeholder_for(run: Run, *, steering: bool) -> str:
    if run.status is Status.SUSPENDED:
        return "Raise this run’s budget to go on" if run.is_over_budget else "Resume this run with a message"
    if not steering:
        return "Queue a message for when this is done"
    if run.assignment:
        return f"Steer {one_line(run.assignment.name, 40)}"
    return "Write what comes after the summary" if run.kind == "compaction" else "Steer this run"
