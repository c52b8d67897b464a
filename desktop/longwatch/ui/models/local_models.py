"""Models that run on this computer: the list of them, and the page that adds one."""

import re
from collections.abc import Sequence
from typing import Final
from urllib.parse import unquote

from PySide6.QtWidgets import QLineEdit, QWidget

from longwatch.core.errors import UserError
from longwatch.core.models import Suggestion
from longwatch.rpc.methods.models import AddLocalModel, StartDownload, SuggestLocalModels
from longwatch.ui.kit.activity import Activity
from longwatch.ui.kit.cards import Card, Cards
from longwatch.ui.kit.controls import button
from longwatch.ui.kit.fields import named
from longwatch.ui.kit.form_drafts import FormDraft
from longwatch.ui.kit.layout import Text, beside, section, stack
from longwatch.ui.kit.pages import Page
from longwatch.ui.kit.path_picker import pick_file
from longwatch.ui.kit.remote_paths import remote
from longwatch.ui.kit.tasks import Tasks
from longwatch.ui.kit.theme import Theme
from longwatch.ui.models.local_model_cards import DownloadCard, ModelCard
from longwatch.ui.shell.state import State

_ADDRESS: Final = re.compile(
    r"""
    (?: (?:https?://)? (?:www\.)? (?:huggingface|hf)\.co/ )?+
    (?P<repository> \w[\w.-]* / \w[\w.-]* )
    (?: / (?: (?:blob|resolve|tree) / (?P<revision>[^/?\#]+) /? )? (?P<file>[^?\#]*) )?
    (?: [?\#] .* )?
    """,
    re.VERBOSE,
)


def locate(address: str, file: str) -> tuple[str, str]:
    """The repository and the file. A file that the address names wins over the one given beside it."""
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


class LocalModels(QWidget):
    """The models that are here, then those on their way, then any that were suggested."""

    def __init__(self, theme: Theme, state: State, empty: str = "") -> None:
        super().__init__()
        self._state = state
        self._suggestions: Sequence[Suggestion] = ()
        self._models = Cards[str, ModelCard](lambda name: ModelCard(theme, state.link, name))
        self._files = Cards[tuple[str, str], DownloadCard](lambda key: DownloadCard(theme, state.link, *key))
        self._empty = Text.placeholder(empty)
        self.setLayout(stack(self._models, self._files, self._empty))
        state.settings_changed.connect(self._refresh)
        state.downloads_changed.connect(self._refresh)
        self._refresh()

    def suggest(self, suggestions: Sequence[Suggestion]) -> None:
        self._suggestions = sorted(suggestions, key=lambda each: not each.recommended)
        self._refresh()

    def _refresh(self) -> None:
        settings = self._state.settings
        paths = settings.config.local.models if settings else {}
        for model in self._models.keep(paths).values():
            assert settings
            model.refresh(settings)
        here = {remote(path).name for path in paths.values()}
        suggested = {(s.repository, s.file): s for s in self._suggestions if remote(s.file).name not in here}
        coming = {(d.repository, d.file): d for d in self._state.downloads if d.state != "done"}
        others = [key for key in coming if key not in suggested]
        for key, card in self._files.keep([*others, *suggested]).items():
            card.refresh(suggested.get(key), coming.get(key))
        self._empty.setVisible(bool(self._empty.text()) and not (paths or coming or suggested))


class LocalPage(Page):
    def __init__(self, theme: Theme, state: State) -> None:
        lead = "It needs no key and nothing else to install, and your chats stay on this computer."
        super().__init__(theme, "Run a local model", state.link.with_host_name(lead), back=True)
        self._theme, self._link = theme, state.link
        self._models = LocalModels(theme, state)
        self._address = QLineEdit(placeholderText="owner/name, or a file's address")
        self._address.setAccessibleName("Hugging Face repository or address")
        self._file = named(QLineEdit(placeholderText="model.gguf"), "File in the repository")
        self._address.returnPressed.connect(self._download)
        self._file.returnPressed.connect(self._download)
        self._own = Card(theme, "folder", "A file that you have", "Any GGUF file. It stays where it is.")
        self._own.offer(button("Choose…", lambda: self._picking.start(self._pick())))
        self._picking = Tasks(self, self._own.activity.fail)
        self._hub = Card(theme, "globe", "Any model on Hugging Face", "Name its repository and a GGUF file.")
        fields = beside(self._address, self._file, button("Download", self._download))
        fields.setStretch(0, 3)
        fields.setStretch(1, 2)
        self._hub.body.insertLayout(1, fields)
        self._typed = FormDraft(self._hub, state.form_drafts, "model to download")
        suggesting = Activity(theme)
        self.fill(stack(self._models, suggesting), section("Other models", self._own, self._hub))
        suggesting.run("Looking at the free memory…", self._suggest())

    async def _suggest(self) -> None:
        self._models.suggest(await self._link.call(SuggestLocalModels()))

    async def _pick(self) -> None:
        async def add(path: str) -> None:
            await self._link.call(AddLocalModel(path=path))
            self.scroll_to_top()

        if path := await pick_file(self._theme, self._link, self.window(), ".gguf"):
            self._own.activity.run("Reading the model…", add(path))

    def _download(self) -> None:
        async def start() -> None:
            repository, file = locate(self._address.text(), self._file.text())
            await self._link.call(StartDownload(repository=repository, file=file))
            self._typed.forget()
            self.scroll_to_top()

        self._hub.activity.run("Starting…", start())
