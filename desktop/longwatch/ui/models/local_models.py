"""Local models: their cards, the list of them, and the page that adds one."""

import re
from collections.abc import Sequence
from typing import Final
from urllib.parse import unquote

from PySide6.QtWidgets import QLineEdit, QProgressBar, QWidget

from longwatch.core import wording
from longwatch.core.config import Settings
from longwatch.core.errors import UserError
from longwatch.core.models import LOCAL, Download, Suggestion
from longwatch.rpc.methods.models import (
    AddLocalModel,
    GetModel,
    RemoveLocalModel,
    StartDownload,
    StopDownload,
    SuggestLocalModels,
)
from longwatch.rpc.methods.settings import SetDefaults
from longwatch.rpc.reconnecting_link import Link
from longwatch.ui.kit.activity import RequestStatus
from longwatch.ui.kit.cards import Card, CardList
from longwatch.ui.kit.controls import button, icon_button, restyle
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.icons import icon
from longwatch.ui.kit.layout import Stretch, WrappedText, beside, section, stack
from longwatch.ui.kit.pages import TitledPage
from longwatch.ui.kit.path_picker import pick_file
from longwatch.ui.kit.remote_paths import remote, with_tilde
from longwatch.ui.kit.theme import Theme
from longwatch.ui.shell.state import State


class InstalledCard(Card):
    def __init__(self, theme: Theme, link: Link, name: str) -> None:
        super().__init__(theme, "cpu", name)
        self._link, self._name, self._id = link, name, f"{LOCAL}/{name}"
        self._limits = self.add_line(look="attention")
        self._use = button("Use", self._make_default)
        self.add_buttons(
            self._use, icon_button(icon(theme, "trash-2"), f"Remove {name}", self._ask_to_remove)
        )
        self.activity.run("Reading the model…", self._warn_if_no_tools())

    def refresh(self, settings: Settings) -> None:
        self.detail.put(with_tilde(settings.config.local.models[self._name], settings.home))
        self.set_badge("Default" if settings.config.model == self._id else "")
        self._use.setVisible(settings.config.model != self._id)
        restyle(self._use, "plain" if settings.config.model else "primary")

    async def _warn_if_no_tools(self) -> None:
        model = await self._link.call(GetModel(model=self._id))
        self._limits.put("" if model.tools else "This model can't call tools. It can only chat.")

    def _make_default(self) -> None:
        self.activity.run("Saving…", self._link.call(SetDefaults(model=self._id)))

    def _ask_to_remove(self) -> None:
        text = "If Longwatch downloaded its file, the file is deleted. A file of your own stays where it is."
        self.confirm_and_send(f"Remove {self._name}?", text, self._link, RemoveLocalModel(name=self._name))


class DownloadCard(Card):
    """A model file on Hugging Face that is suggested or being downloaded."""

    def __init__(self, theme: Theme, link: Link, repository: str, file: str) -> None:
        super().__init__(theme, "download", remote(file).name)
        self._link, self._repository, self._file = link, repository, file
        self._download: Download | None = None
        self._warning = self.add_line(look="body", selectable=True)
        self._bar = named(QProgressBar(textVisible=False), f"Progress of {file}")
        self.body.insertWidget(1, self._bar)
        self._toggle = button("Download", self._start_or_pause)
        self._cancel = icon_button(icon(theme, "x"), f"Cancel the download of {file}", self._cancel_download)
        self.add_buttons(self._toggle, self._cancel)

    def refresh(self, suggestion: Suggestion | None, download: Download | None) -> None:
        self._download = download
        if suggestion:
            self.title.put(suggestion.label)
        self.set_badge("Recommended" if suggestion and suggestion.recommended and not download else "")
        self._bar.setVisible(download is not None)
        self._cancel.setVisible(download is not None)
        if download:
            self._show_progress(download)
        elif suggestion:
            size = wording.size(suggestion.size)
            self.detail.put(f"{size} · fits in memory" if suggestion.fits else size)
            self._warning.put("" if suggestion.fits else "Needs more memory than is free now.", "attention")
            self._set_toggle_text("Download")

    def _show_progress(self, download: Download) -> None:
        amount = " of ".join(wording.size(n) for n in (download.received, download.total) if n is not None)
        stage, action = {
            "running": ("Downloading", "Pause"),
            "paused": ("Paused", "Resume"),
        }.get(download.state, ("Failed", "Try again"))
        self.detail.put(f"{stage} · {amount}" if download.received or download.total else stage)
        self._warning.put(download.error or "", "bad")
        self._set_toggle_text(action)
        # Thousandths, since a bar counts in 32 bits. A maximum of 0 makes it move without an end.
        self._bar.setMaximum(0 if download.state == "running" and not download.total else 1000)
        self._bar.setValue(1000 * download.received // download.total if download.total else 0)

    def _set_toggle_text(self, action: str) -> None:
        self._toggle.setText(action)
        self._toggle.setAccessibleName(f"{action}: {self.title.plain}")

    def _start_or_pause(self) -> None:
        if self._download and self._download.state == "running":
            pause = StopDownload(repository=self._repository, file=self._file)
            self.activity.run("Pausing…", self._link.call(pause))
        else:
            start = StartDownload(repository=self._repository, file=self._file)
            self.activity.run("Starting…", self._link.call(start))

    def _cancel_download(self) -> None:
        request = StopDownload(repository=self._repository, file=self._file, discard=True)
        if self._download and self._download.received:
            text = f"The {wording.size(self._download.received)} that arrived so far will be deleted."
            self.confirm_and_send("Cancel this download?", text, self._link, request, "Delete it")
        else:
            self.activity.run("Cancelling…", self._link.call(request))


_ADDRESS: Final = re.compile(
    r"""
    (?: (?:https?://)? (?:www\.)? (?:huggingface|hf)\.co/ )?+
    (?P<repository> \w[\w.-]* / \w[\w.-]* )
    (?: / (?: (?:blob|resolve|tree) / (?P<revision>[^/?\#]+) /? )? (?P<file>[^?\#]*) )?
    (?: [?\#] .* )?
    """,
    re.VERBOSE,
)


def parse_hub_address(address: str, file: str) -> tuple[str, str]:
    """Parse a Hugging Face address into a repository and a file. A file in the address wins over `file`."""
    found = _ADDRESS.fullmatch(address.strip())
    if not found:
        raise UserError("Give a repository as owner/name, or paste a file's address from huggingface.co.")
    if found["revision"] not in (None, "main"):
        raise UserError("Only files on a repository's main branch can be downloaded. Paste that address.")
    inner = unquote(found["file"] or "")
    if not inner.lower().endswith(".gguf"):
        inner = "/".join(filter(None, [inner.strip("/"), file.strip()]))
    if not inner.lower().endswith(".gguf"):
        raise UserError(f"Name a .gguf file in {found['repository']}. Its page lists them under Files.")
    return found["repository"], inner


class LocalModelList(QWidget):
    """Lists the installed models, then those being downloaded, then any that were suggested."""

    def __init__(self, theme: Theme, state: State, empty: str = "") -> None:
        super().__init__()
        self._state = state
        self._suggestions: Sequence[Suggestion] = ()
        self._models = CardList[str, InstalledCard](lambda name: InstalledCard(theme, state.link, name))
        self._files = CardList[tuple[str, str], DownloadCard](
            lambda key: DownloadCard(theme, state.link, *key)
        )
        self._empty = WrappedText.placeholder(empty)
        self.setLayout(stack(self._models, self._files, self._empty))
        state.settings_changed.connect(self._refresh)
        state.downloads_changed.connect(self._refresh)
        self._refresh()

    def suggest(self, suggestions: Sequence[Suggestion]) -> None:
        """List these as downloads too, the recommended first."""
        self._suggestions = sorted(suggestions, key=lambda each: not each.recommended)
        self._refresh()

    def _refresh(self) -> None:
        settings = self._state.settings
        paths = settings.config.local.models if settings else {}
        for model in self._models.show_keys(paths).values():
            assert settings
            model.refresh(settings)
        here = {remote(path).name for path in paths.values()}
        suggested = {(s.repository, s.file): s for s in self._suggestions if remote(s.file).name not in here}
        coming = {(d.repository, d.file): d for d in self._state.downloads if d.state != "done"}
        others = [key for key in coming if key not in suggested]
        for key, card in self._files.show_keys([*others, *suggested]).items():
            card.refresh(suggested.get(key), coming.get(key))
        self._empty.setVisible(bool(self._empty.text()) and not (paths or coming or suggested))


class AddLocalModelPage(TitledPage):
    def __init__(self, theme: Theme, state: State) -> None:
        lead = "It needs no key and nothing else to install, and your chats stay on this computer."
        super().__init__(theme, "Run a local model", state.link.with_host_name(lead), back=True)
        self._theme, self._link = theme, state.link
        self._models = LocalModelList(theme, state)
        self._address = QLineEdit(placeholderText="owner/name, or a file's address")
        self._address.setAccessibleName("Hugging Face repository or address")
        self._file = named(QLineEdit(placeholderText="model.gguf"), "File in the repository")
        self._address.returnPressed.connect(self._start_hub_download)
        self._file.returnPressed.connect(self._start_hub_download)
        self._own = Card(theme, "folder", "A file that you have", "Any GGUF file. It stays where it is.")
        self._own.add_buttons(button("Choose…", lambda: self._own.tasks.start(self._pick_and_add_gguf())))
        self._hub = Card(theme, "globe", "Any model on Hugging Face", "Name its repository and a GGUF file.")
        fields = beside(
            Stretch(self._address, 3), Stretch(self._file, 2), button("Download", self._start_hub_download)
        )
        self._hub.body.insertLayout(1, fields)
        self._hub_draft = FormDraft(self._hub, state.form_drafts, "model to download")
        suggesting = RequestStatus(theme)
        self.fill(stack(self._models, suggesting), section("Other models", self._own, self._hub))
        suggesting.run("Looking at the free memory…", self._fetch_and_list_suggestions())

    async def _fetch_and_list_suggestions(self) -> None:
        self._models.suggest(await self._link.call(SuggestLocalModels()))

    async def _pick_and_add_gguf(self) -> None:
        async def add(path: str) -> None:
            await self._link.call(AddLocalModel(path=path))
            self.scroll_to_top()

        if path := await pick_file(self._theme, self._link, self.window(), ".gguf"):
            self._own.activity.run("Reading the model…", add(path))

    def _start_hub_download(self) -> None:
        async def start() -> None:
            repository, file = parse_hub_address(self._address.text(), self._file.text())
            await self._link.call(StartDownload(repository=repository, file=file))
            self._hub_draft.forget()
            self.scroll_to_top()

        self._hub.activity.run("Starting…", start())
