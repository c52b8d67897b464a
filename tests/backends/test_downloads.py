import contextlib
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from longwatch.backends.local.downloads import Downloads
from longwatch.backends.local.gguf import check_gguf
from longwatch.core.errors import UserError
from tests.support.waiting import until

NAMES = "maker/tiny", "q4/tiny.gguf"
CONTENT = b"GGUF" + bytes(range(256)) * 1000
HALF = len(CONTENT) // 2


class Hub(ThreadingHTTPServer):
    """Like Hugging Face, it names the file's hash as it redirects to where the file is stored."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content = CONTENT
        self.sha256 = None
        self.claimed_size = None
        self.honours_ranges = True
        self.most = None
        """How many bytes one answer gets before the connection is cut."""
        self.flowing = threading.Event()
        """While this is clear, the connection stalls there instead."""
        self.flowing.set()
        self.starts = []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server
        if self.path == "/maker/tiny/resolve/main/q4/tiny.gguf":
            digest = hub.sha256 or hashlib.sha256(hub.content).hexdigest()
            self.answer(302, {"Location": "/stored", "X-Linked-ETag": f'"{digest}"'})
        elif self.path == "/stored":
            asked = hub.honours_ranges and self.headers["Range"]
            start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
            size = hub.claimed_size or len(hub.content)
            headers = {"Content-Length": size - start, "ETag": f'"{"e" * 64}"'}
            if asked:
                headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
            self.answer(206 if asked else 200, headers)
            if self.command == "HEAD":
                return
            hub.starts.append(start)
            with contextlib.suppress(ConnectionError):
                self.wfile.write(hub.content[start:][: hub.most])
            hub.flowing.wait()
        else:
            self.answer(404 if self.path.startswith("/maker/tiny/") else 401, {})

    do_HEAD = do_GET

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}/")
        yield hub
        hub.flowing.set()
        hub.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models"


def open_downloads(folder, on_change=lambda _: None):
    def register(path):
        check_gguf(path)
        return f"local/{path.stem}"

    return Downloads(folder, on_change, register)


async def finish(downloads, names=NAMES):
    downloads.start(*names)
    await until(lambda: downloads.all[-1].state != "running")
    return downloads.all[-1]


async def stall_halfway(hub, folder):
    hub.most = HALF
    hub.flowing.clear()
    downloads = open_downloads(folder)
    downloads.start(*NAMES)
    await until(lambda: sum(path.stat().st_size for path in folder.rglob("*.part")) == HALF)
    hub.most = None
    return downloads


def files(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_download_shows_progress_outlasts_drops_and_becomes_a_model(hub, folder):
    hub.most = 100_000
    seen = []
    downloads = open_downloads(folder, seen.extend)
    assert downloads.start(*NAMES) == downloads.start(*NAMES)

    done = await finish(downloads)

    assert (done.state, done.model, done.received) == ("done", "local/tiny", len(CONTENT))
    assert any(0 < each.received < each.total for each in seen if each.total)
    assert files(folder) == {"tiny.gguf": CONTENT}
    assert await finish(downloads) == done
    assert hub.starts == [0, 100_000, 200_000]


@pytest.mark.parametrize(
    ("change", "starts"),
    [({}, [0, HALF]), ({"honours_ranges": False}, [0, 0]), ({"content": b"GGUF" * 70_000}, [0, 0])],
    ids=["same file", "no ranges", "new file"],
)
async def test_a_download_carries_on_after_a_restart(hub, folder, change, starts):
    await (await stall_halfway(hub, folder)).close()
    vars(hub).update(change)
    hub.flowing.set()

    downloads = open_downloads(folder)

    [paused] = downloads.all
    assert (paused.file, paused.state, paused.received, paused.total) == (
        NAMES[1],
        "paused",
        HALF,
        len(CONTENT),
    )
    assert (await finish(downloads)).state == "done"
    assert files(folder) == {"tiny.gguf": hub.content}
    assert hub.starts == starts


async def test_pausing_keeps_what_arrived_and_cancelling_deletes_it(hub, folder):
    downloads = await stall_halfway(hub, folder)

    await downloads.stop(*NAMES, discard=False)
    assert [(each.state, each.received) for each in downloads.all] == [("paused", HALF)]

    await downloads.stop(*NAMES, discard=True)
    assert (downloads.all, files(folder)) == ((), {})


@pytest.mark.parametrize(
    ("change", "names", "words"),
    [
        ({"sha256": "0" * 64}, NAMES, "arrived damaged"),
        ({"claimed_size": 1 << 60}, NAMES, "of disk space"),
        ({"most": 0}, NAMES, "then resume it"),
        ({}, ("maker/tiny", "other.gguf"), "has no file named other.gguf"),
        ({}, ("maker/gated", "tiny.gguf"), "HF_TOKEN"),
    ],
)
async def test_a_failed_download_names_its_cause_and_makes_no_model(hub, folder, change, names, words):
    vars(hub).update(change)
    failed = await finish(open_downloads(folder), names)
    assert failed.state == "failed"
    assert words in failed.error
    assert not list(folder.rglob("*.gguf"))


@pytest.mark.parametrize(
    "names",
    [
        ("../..", "x.gguf"),
        ("maker", "x.gguf"),
        ("maker/tiny", "../../../x.gguf"),
        ("maker/tiny", "/x.gguf"),
        ("maker/tiny", r"a\..\x.gguf"),
        ("maker/tiny", "x" * 300 + ".gguf"),
        ("maker/tiny", "README.md"),
        ("maker/tiny", "x-00001-of-00002.gguf"),
    ],
)
async def test_a_name_that_is_no_model_in_the_folder_is_refused(hub, folder, names):
    downloads = open_downloads(folder)
    with pytest.raises(UserError):
        downloads.start(*names)
    assert downloads.all == ()
