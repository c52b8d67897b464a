import contextlib
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from longwatch.changes.edit_collector import EditCollector
from longwatch.changes.originals import Bounds, Originals
from longwatch.changes.undo_log import RewriteOptions, UndoLog
from longwatch.core.changes import Scope
from longwatch.core.chats import Chat
from longwatch.core.limits import MIB
from longwatch.core.record import new_id
from longwatch.sandbox.writes import WriteListener
from longwatch.store.snapshots import SnapshotStep, calls_folder
from longwatch.system import seccomp
from tests.support.needs import needs


class Bench:
    """An undo log on a real folder and a real database, with the test as the tool."""

    def __init__(self, root, watches=False):
        self.folder = root.resolve() / "folder"
        self.folder.mkdir()
        self.file = root / "snapshots.sqlite"
        self.watches, self.limit = watches, 2048 * MIB
        self.undo_log = self._open()
        self.chat = Chat.model_construct(id="chat", folder=str(self.folder))

    def _open(self):
        return UndoLog(self.file, lambda folder: [f"{folder}/keys"], lambda: self.limit)

    def begin(self, run="run"):
        self.unsaved = self.undo_log.recorder.copy_folder(str(self.folder), threading.Event())
        return self.undo_log.recorder.begin(SnapshotStep(str(self.folder), "chat", run, 0))

    @contextlib.contextmanager
    def call(self, run="run"):
        """A call with a scan before and after it."""
        step = self.begin(run)
        yield step
        self.undo_log.recorder.finish(step, shared=False)

    def watch(self, work, run="run"):
        """Do the work on a thread whose writes are held, and return what is yet to be recorded."""
        bounds = Bounds([str(self.folder)], lambda: [f"{self.folder}/keys"])
        step = SnapshotStep(str(self.folder), "chat", run, 0)
        watched = EditCollector(Originals(step, bounds, calls_folder(self.file) / new_id()))
        listener = WriteListener(watched.originals, bounds.roots)
        try:
            with ThreadPoolExecutor(1, initializer=listener.attach) as thread:
                thread.submit(work).result()
        finally:
            listener.close()
        return watched

    def do(self, work, run="run"):
        """One call, of the bench's kind. The work is a function, or a line for the shell."""
        if isinstance(work, str):
            return self.do(lambda: self.shell(work), run)
        if self.watches:
            return self.undo_log.recorder.record(self.watch(work, run))
        with self.call(run):
            return work()

    def shell(self, line):
        identity = 'git() { command git -c user.name=A -c user.email=a@example.org "$@"; }; '
        done = subprocess.run(["sh", "-ec", identity + line], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def reopen(self):
        self.undo_log.snapshots.close()
        self.undo_log = self._open()

    def listed(self, run="run"):
        return self.undo_log.list(self.chat, Scope(run=run))

    def diff(self):
        return self.undo_log.diff(self.chat, Scope())

    def undo(self, run="run", *paths, confirmed=False, without=()):
        scope = Scope(run=run, paths=paths, without=without)
        return self.undo_log.rewrite(self.chat, scope, RewriteOptions(True, confirmed=confirmed))

    def redo(self, run="run"):
        return self.undo_log.rewrite(self.chat, Scope(run=run), RewriteOptions(undo=False))


@pytest.fixture
def new_bench(tmp_path_factory):
    made = []

    def make(watches=False):
        needs(not watches or seccomp.is_supported(), "Only Linux can hold a command's writes.")
        made.append(Bench(tmp_path_factory.mktemp("bench"), watches))
        return made[-1]

    yield make
    for each in made:
        each.undo_log.snapshots.close()


@pytest.fixture
def bench(new_bench):
    return new_bench()


@pytest.fixture(params=["scanned", "watched"])
def watches(request):
    return request.param == "watched"


@pytest.fixture
def either(new_bench, watches):
    """A bench of each kind in turn."""
    return new_bench(watches)
