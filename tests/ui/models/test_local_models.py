import contextlib
import os
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from longwatch.core.errors import UserError
from longwatch.ui.models.local_models import parse_hub_address
from tests.support.waiting import until
from tests.support.widgets import dialog_over, field, fill, key, press, rows, sees
from tests.support.window import buttons, words

HALF = 1 << 20


def gguf(template):
    """A file with a header and no weights, which is all that listing a model reads."""
    name, value = b"tokenizer.chat_template", template.encode()
    entry = struct.pack("<Q", len(name)) + name + struct.pack("<IQ", 8, len(value)) + value
    return (b"GGUF" + struct.pack("<IQQ", 3, 0, 1) + entry).ljust(2 * HALF, b"\0")


class StallingHub(BaseHTTPRequestHandler):
    """Sends half of any file and stalls. Only a request that resumes gets the rest."""

    content = gguf("{{ tools }}")

    def do_HEAD(self):
        self.send_response(404 if "missing" in self.path else 206 if self.start else 200)
        self.send_header("Content-Length", str(len(self.content) - self.start))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if self.start:
            self.wfile.write(self.content[self.start :])
        else:
            with contextlib.suppress(ConnectionError):
                self.wfile.write(self.content[:HALF])
                self.rfile.peek()

    @property
    def start(self):
        return int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), StallingHub) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield
        server.shutdown()


async def test_models_are_downloaded_paused_cancelled_used_and_removed(hub, open_settings, app):
    def parts():
        return [path.stat().st_size for path in app.paths.models.rglob("*.part")]

    dialog, state = await open_settings("models")
    await sees(dialog, "No local model yet.")
    await press(dialog, "Add a local model")
    await sees(dialog, "Recommended")
    suggestion = buttons(dialog, "Download")[0].accessibleName().removeprefix("Download: ")
    await press(dialog, f"Download: {suggestion}")
    await until(lambda: any(parts()))
    await press(dialog, f"Pause: {suggestion}")
    await sees(dialog, "Paused · ")
    await press(dialog, f"Cancel the download of {state.downloads[0].file}")
    await press(await dialog_over(dialog), "Delete it")
    await until(lambda: buttons(dialog, f"Download: {suggestion}"))
    assert not parts()

    fill(dialog, "Hugging Face repository or address", "acme/tiny")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "Name a .gguf file in acme/tiny.")
    fill(dialog, "File in the repository", "missing.gguf")
    key(dialog, Qt.Key.Key_Return)
    await sees(dialog, "has no file named missing.gguf")
    await press(dialog, "Cancel the download of missing.gguf")

    fill(dialog, "Hugging Face repository or address", "https://huggingface.co/acme/tiny/blob/main/tiny.gguf")
    key(dialog, Qt.Key.Key_Return)
    await until(lambda: any(parts()))
    await press(dialog, "Pause: tiny.gguf")
    await sees(dialog, " of 2 MiB")
    await sees(dialog, "Paused")
    assert 0 < field(dialog, "Progress of tiny.gguf").value() <= 500
    await press(dialog, "Resume: tiny.gguf")
    await press(dialog, "Use: tiny")
    await until(lambda: state.settings.config.model == "local/tiny")
    await sees(dialog, "Default")
    assert "can't call tools" not in words(dialog)

    own = Path(os.environ["HOME"]) / "chat.gguf"
    own.write_bytes(gguf("{{ messages }}"))
    own.with_suffix(".txt").touch()
    await press(dialog, "Choose…: A file that you have")
    picker = await dialog_over(dialog)
    await until(lambda: rows(field(picker, "Contents of the folder")) == ["chat.gguf"])
    fill(picker, "Path", "other.gguf")
    key(picker, Qt.Key.Key_Return)
    await sees(picker, "There is no file other.gguf")
    key(picker, Qt.Key.Key_Down)
    await press(picker, "Choose")
    await sees(dialog, "This model can't call tools.")

    await press(dialog, "Back")
    for name in ("tiny", "chat"):
        await press(dialog, f"Remove {name}")
        await press(await dialog_over(dialog), "Remove")
    await sees(dialog, "No local model yet.")
    assert own.exists()


@pytest.mark.parametrize(
    ("address", "file"),
    [
        (" acme/tiny ", "q4/a b.gguf"),
        ("acme/tiny/q4/a b.gguf", ""),
        ("https://huggingface.co/acme/tiny/resolve/main/q4/a%20b.gguf?download=true", "old.gguf"),
        ("hf.co/acme/tiny/tree/main/q4", "a b.gguf"),
    ],
)
def test_a_file_on_the_hub_can_be_named_in_several_ways(address, file):
    assert parse_hub_address(address, file) == ("acme/tiny", "q4/a b.gguf")


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("tiny", "owner/name"),
        ("https://example.com/acme/tiny/a.gguf", "owner/name"),
        ("huggingface.co/acme/tiny/blob/v2/a.gguf", "main branch"),
        ("huggingface.co/acme", "owner/name"),
    ],
)
def test_an_address_that_names_no_such_file_is_refused(address, cause):
    with pytest.raises(UserError, match=cause):
        parse_hub_address(address, "a.gguf")
