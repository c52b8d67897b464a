"""Opens the window, hands over to the one that is open, or says why it cannot."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from longwatch.core.errors import UserError
from longwatch.system.display import explain_failure, focus_token, has_no_display
from longwatch.system.paths import Paths
from longwatch.system.remote_host import RemoteHost, window_paths
from longwatch.system.single_instance import LaunchRequest, LaunchTarget, claim_window

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication


def open_window(show: LaunchTarget, files: Sequence[str], target: str | None) -> int:
    """Open the window on this computer or on the host `target`, and return the exit status."""
    if missing := [name for name in files if not os.path.lexists(name)]:
        print(f"There is no such file or folder: {', '.join(missing)}", file=sys.stderr)
        return 2
    try:
        host = None if target is None else RemoteHost(target)
        _run_window_or_forward_to_open_one(
            LaunchRequest(show, tuple(str(Path(name).absolute()) for name in files), focus_token()), host
        )
    except UserError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:  # Before the window has taken charge of Ctrl+C.
        pass
    return 0


def _run_window_or_forward_to_open_one(wish: LaunchRequest, host: RemoteHost | None) -> None:
    if has_no_display():
        raise UserError(explain_failure())
    paths = Paths.from_environment()
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # The window itself says what is wrong with the data folder.
            if not (lock := claim_window(window_paths(paths, host), wish)):
                return
            held.enter_context(lock)
        try:
            application = _start_qt()
        except ImportError as error:
            raise UserError(explain_failure(str(error))) from None
        from longwatch.ui.startup import run

        run(application, paths, host, wish)


def _start_qt() -> "QApplication":
    """Create the application. Qt aborts if it cannot use the display, so explain from its last message."""
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    messages: list[str] = []

    def keep_message(kind: QtMsgType, _: object, message: str) -> None:
        messages.append(message)
        if kind == QtMsgType.QtFatalMsg:
            print(explain_failure(" ".join(messages)), file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(keep_message)
    application = QApplication(["longwatch"])
    qInstallMessageHandler(None)
    for message in messages:
        print(message, file=sys.stderr)
    application.setApplicationName("Longwatch")
    return application
