"""Settings: the schedules, and how each last went."""

from datetime import datetime
from zoneinfo import ZoneInfo

from longwatch.core import wording
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.permissions import Mode
from longwatch.core.runs import Run, Status
from longwatch.core.schedules import Schedule
from longwatch.rpc.methods.runs import GetRun
from longwatch.rpc.methods.schedules import EnableSchedule, RemoveSchedule
from longwatch.rpc.reconnecting_link import LinkState
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import icon_button, isolated
from longwatch.ui.kit.fields import Switch
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import section
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.run_forms.new_run import RunForm
from longwatch.ui.shell.run_marks import mark_of
from longwatch.ui.shell.state import State
from longwatch.ui.shell.tab_options import MODES


class SchedulesPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        lead = "Schedules fire only while Longwatch's runtime is running. The window may be closed."
        super().__init__(theme, "Schedules", lead)
        self._state = state
        self._cards = CardList[str, _ScheduleCard](
            lambda _: _ScheduleCard(theme, state, self),
            "No schedule yet. Add one to run a prompt or a command at set times.",
        )
        add = self.page_button(
            "Add a schedule", lambda: RunForm(theme, state, ChatOptions(), only_schedule=True)
        )
        self.fill(section("By the clock", self._cards, action=add))
        for signal in (state.schedules_changed, state.runs_changed, state.link_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        schedules = {schedule.id: schedule for schedule in self._state.schedules}
        for key, card in self._cards.show_keys(schedules).items():
            card.refresh(schedules[key])


class _ScheduleCard(Card):
    _schedule: Schedule

    def __init__(self, theme: Theme, state: State, page: TitledPage) -> None:
        super().__init__(theme, "calendar-clock", "")
        self._theme, self._state, self._page = theme, state, page
        self._lookups = Tasks(self, self.activity.fail)
        self._looked_up: str | None = None
        self._next, self._where, self._last = (self.add_line() for _ in range(3))
        self._skipped = self.add_line(look="attention")
        self._switch = Switch(theme, "Enable", self._set_enabled)
        self._edit = icon_button(icon(theme, "pencil"), "Edit", self._open_form)
        self._remove = icon_button(icon(theme, "trash-2"), "Remove", self._ask_to_remove)
        self.add_buttons(self._edit, self._remove, self._switch)

    def refresh(self, schedule: Schedule) -> None:
        self._schedule, options = schedule, schedule.options
        title = wording.one_line(schedule.text, 100)
        self.title.put(title)
        for control, verb in ((self._switch, "Enable"), (self._edit, "Edit"), (self._remove, "Remove")):
            control.setAccessibleName(f"{verb} {title}")
        self.glyph.set_icon(
            *(("calendar-clock", "accent") if schedule.enabled else ("circle-pause", "muted"))
        )
        self.detail.put(f"{schedule.when} · {schedule.zone.replace('_', ' ')}")
        self._next.put(
            f"Next: {_format_time(schedule.next_at, schedule.zone)}" if schedule.next_at else "Switched off"
        )
        folder = self._state.short_path(options.folder) if options.folder else "Scratch folder"
        usual = f"{folder}{' · worktree' * bool(options.isolated)} · {MODES[options.mode or Mode.ASK][0]}"
        self._where.put(f"A job of the plugin {schedule.plugin}" if schedule.plugin else usual)
        for control in (self._edit, self._remove):
            control.setVisible(not schedule.plugin)
        skipped = wording.count(schedule.skipped, "firing")
        self._skipped.put(f"{skipped} skipped, as the last run had not ended" if schedule.skipped else "")
        self._switch.setChecked(schedule.enabled)
        self._update_last_run()

    def _update_last_run(self) -> None:
        last = self._schedule.last_run
        if last is None:
            self._last.put("Has not fired yet")
        elif run := self._state.runs.get(last):
            self._lookups.cancel()
            self._looked_up = None
            self._show_last_run(run)
        elif last != self._looked_up and self._state.link.state is LinkState.CONNECTED:
            self._looked_up = last
            self._lookups.start(self._fetch_last_run(last))

    async def _fetch_last_run(self, run: str) -> None:
        try:
            self._show_last_run(await self._state.link.call(GetRun(run=run)))
        except UserError:
            if self._state.link.state is LinkState.CONNECTED:
                self._show_last_run(None)
            else:
                self._looked_up = None

    def _show_last_run(self, run: Run | None) -> None:
        fired = self._schedule.last_fired_at
        parts = [f"Last: {_format_time(fired, self._schedule.zone)}"] if fired else []
        parts.append(mark_of(run).meaning if run else "Its chat was deleted")
        failed = run is not None and run.status in (Status.FAILED, Status.INTERRUPTED)
        if run and run.detail and (failed or run.status is Status.SUSPENDED):
            parts.append(wording.one_line(run.detail, 200))
        self._last.put(" · ".join(parts), "bad" if failed else "muted")

    def _set_enabled(self, on: bool) -> None:
        request = EnableSchedule(schedule=self._schedule.id, enabled=on)
        self.activity.run("Saving…", self._state.link.call(request))

    def _open_form(self) -> None:
        old = self._schedule
        self._page.opened.emit(RunForm(self._theme, self._state, old.options, only_schedule=True, old=old))

    def _ask_to_remove(self) -> None:
        name = isolated(wording.one_line(self._schedule.text, 60))
        text = f"“{name}” will not fire again. Its runs and their chats stay."
        request = RemoveSchedule(schedule=self._schedule.id)
        self.confirm_and_send("Remove this schedule?", text, self._state.link, request)


def _format_time(timestamp: float, zone: str) -> str:
    time = datetime.fromtimestamp(timestamp, ZoneInfo(zone)).replace(second=0)
    return wording.moment(time, datetime.now(time.tzinfo))
