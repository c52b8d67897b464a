"""The cards of local models: those that are here, and those that can be downloaded."""

from PySide6.QtWidgets import QProgressBar

from longwatch.core import wording
from longwatch.core.config import Settings
from longwatch.core.models import LOCAL, Download, Suggestion
from longwatch.rpc.methods.models import GetModel, RemoveLocalModel, StartDownload, StopDownload
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.cards import Card
from longwatch.ui.kit.controls import button, icon_button, restyle
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Text
from longwatch.ui.kit.remote_paths import remote, shorten
from longwatch.ui.kit.theme import Theme


class ModelCard(Card):
    def __init__(self, theme: Theme, link: Link, name: str) -> None:
        super().__init__(theme, "cpu", name)
        self._link, self._name, self._id = link, name, f"{LOCAL}/{name}"
        self._limits = Text(look="attention")
        self.lines.addWidget(self._limits)
        self._use = button("Use", self._make_default)
        self.offer(self._use, icon_button(icon(theme, "trash-2"), f"Remove {name}", self._remove))
        self.activity.run("Reading the model…", self._describe())

    def refresh(self, settings: Settings) -> None:
        self.detail.put(shorten(settings.config.local.models[self._name], settings.home))
        self.mark("Default" if settings.config.model == self._id else "")
        self._use.setVisible(settings.config.model != self._id)
        restyle(self._use, "plain" if settings.config.model else "primary")

    async def _describe(self) -> None:
        model = await self._link.call(GetModel(model=self._id))
        self._limits.put("" if model.tools else "This model can't call tools. It can only chat.")

    def _make_default(self) -> None:
        self.activity.run("Saving…", self._link.call(SetDefaults(model=self._id)))

    def _remove(self) -> None:
        text = "If Longwatch downloaded its file, the file is deleted. A file of your own stays where it is."
        self.ask_then(f"Remove {self._name}?", text, "Remove", self._link, RemoveLocalModel(name=self._name))


class DownloadCard(Card):
    """A file on Hugging Face, from a suggestion until all of it has arrived."""

    def __init__(self, theme: Theme, link: Link, repository: str, file: str) -> None:
        super().__init__(theme, "download", remote(file).name)
        self._link, self._repository, self._file = link, repository, file
        self._download: Download | None = None
        self._warning = Text(selectable=True)
        self._bar = named(QProgressBar(textVisible=False), f"Progress of {file}")
        self.lines.addWidget(self._warning)
        self.body.insertWidget(1, self._bar)
        self._toggle = button("Download", self._start_or_pause)
        self._cancel = icon_button(icon(theme, "x"), f"Cancel the download of {file}", self._discard)
        self.offer(self._toggle, self._cancel)

    def refresh(self, suggestion: Suggestion | None, download: Download | None) -> None:
        self._download = download
        if suggestion:
            self.title.put(suggestion.label)
        self.mark("Recommended" if suggestion and suggestion.recommended and not download else "")
        self._bar.setVisible(download is not None)
        self._cancel.setVisible(download is not None)
        if download:
            self._show_progress(download)
        elif suggestion:
            size = wording.size(suggestion.size)
            self.detail.put(f"{size} · fits in memory" if suggestion.fits else size)
            self._warning.put("" if suggestion.fits else "Needs more memory than is free now.", "attention")
            self._name_toggle("Download")

    def _show_progress(self, download: Download) -> None:
        amount = " of ".join(wording.size(n) for n in (download.received, download.total) if n is not None)
        stage, action = {
            "running": ("Downloading", "Pause"),
            "paused": ("Paused", "Resume"),
        }.get(download.state, ("Failed", "Try again"))
        self.detail.put(f"{stage} · {amount}" if download.received or download.total else stage)
        self._warning.put(download.error or "", "bad")
        self._name_toggle(action)
        # Thousandths, since a bar counts in 32 bits. A maximum of 0 makes it move without an end.
        self._bar.setMaximum(0 if download.state == "running" and not download.total else 1000)
        self._bar.setValue(1000 * download.received // download.total if download.total else 0)

    def _name_toggle(self, action: str) -> None:
        self._toggle.setText(action)
        self._toggle.setAccessibleName(f"{action}: {self.title.plain}")

    def _start_or_pause(self) -> None:
        if self._download and self._download.state == "running":
            pause = StopDownload(repository=self._repository, file=self._file)
            self.activity.run("Pausing…", self._link.call(pause))
        else:
            start = StartDownload(repository=self._repository, file=self._file)
            self.activity.run("Starting…", self._link.call(start))

    def _discard(self) -> None:
        request = StopDownload(repository=self._repository, file=self._file, discard=True)
        if self._download and self._download.received:
            text = f"The {wording.size(self._download.received)} that arrived so far will be deleted."
            self.ask_then("Cancel this download?", text, "Delete it", self._link, request)
        else:
            self.activity.run("Cancelling…", self._link.call(request))
