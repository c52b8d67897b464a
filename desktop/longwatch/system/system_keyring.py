"""Access to the system's keyring, which may be missing, locked, or showing a dialog."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias, TypeVar

from longwatch.core import wording
from longwatch.core.config import KeyringState
from longwatch.core.errors import UserError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

T = TypeVar("T")

ShowDialog: TypeAlias = Literal["always", "unless_cancelled", "never"]
"""When a call may show the unlock dialog. A keyring that cannot say if it is locked may show it anyway."""

HOW_TO_UNLOCK: Final = "Choose Unlock in the window, or run `longwatch runtime unlock`."
_STATE_SECONDS: Final = 3


class KeyringLocked(UserError):
    def __init__(self, consequence: str = "") -> None:
        self.cause = f"The system's keyring is locked{consequence}."
        super().__init__(f"{self.cause} {HOW_TO_UNLOCK}")


class KeyringMissing(UserError):
    """The system has no keyring, or none that this process can reach."""


class SystemKeyring:
    """Calls the keyring one call at a time, so that there is at most one dialog. Its methods block."""

    def __init__(self, service: str) -> None:
        self.state: KeyringState | None = None
        """The state as of the last call, or None before the first."""
        self.on_change: Callable[[], None] = lambda: None
        """Called on any thread."""
        self._service = service
        self._dialog_was_cancelled = False
        self._calling = threading.Lock()
        self._closed: Future[Any] = Future()

    def get(self, name: str, dialog: ShowDialog) -> str | None:
        return self._call_on_thread(lambda ring: ring.get_password(self._service, name), dialog)

    def set(self, name: str, value: str, dialog: ShowDialog) -> None:
        self._call_on_thread(lambda ring: ring.set_password(self._service, name, value), dialog)

    def delete(self, name: str, dialog: ShowDialog) -> None:
        def delete(ring: "KeyringBackend") -> None:
            if ring.get_password(self._service, name) is not None:
                ring.delete_password(self._service, name)

        self._call_on_thread(delete, dialog)

    def check(self) -> KeyringState:
        """Find out the state now. A keyring that does not answer is waiting for its password."""
        try:
            self._call_on_thread(lambda ring: ring.get_password(self._service, "-"), "never", _STATE_SECONDS)
        except KeyringLocked:
            return "locked"
        except UserError:
            return "missing"
        return "unlocked"

    def close(self) -> None:
        """Release the callers that wait for a dialog, so that the process can exit."""
        if not self._closed.done():
            self._closed.set_result(None)

    def _call_on_thread(
        self, work: Callable[["KeyringBackend"], T], dialog: ShowDialog, seconds: float | None = None
    ) -> T:
        outcome: Future[T] = Future()

        def call() -> None:
            with self._calling:
                try:
                    outcome.set_result(self._call_backend(work, dialog))
                except Exception as error:  # noqa: BLE001 - the caller raises it
                    outcome.set_exception(error)

        # A daemon, because nothing can interrupt a call whose dialog is open.
        threading.Thread(target=call, name="keyring", daemon=True).start()
        wait([outcome, self._closed], seconds, FIRST_COMPLETED)
        if not outcome.done():
            raise KeyringLocked
        return outcome.result()

    def _call_backend(self, work: Callable[["KeyringBackend"], T], dialog: ShowDialog) -> T:
        import keyring
        from keyring import errors
        from keyring.backends import fail, null

        try:
            if isinstance(ring := keyring.get_keyring(), fail.Keyring | null.Keyring):
                raise errors.NoKeyringError
            if dialog != "always":
                self._refuse_unwanted_dialog(ring, dialog)
            result = work(ring)
        except (errors.NoKeyringError, ImportError):
            self._set_state("missing")
            raise KeyringMissing(
                "The system has no keyring. "
                "Keep the key in an environment variable or a private file instead."
            ) from None
        except KeyringLocked:
            raise
        except (errors.KeyringLocked, errors.InitError):  # The second is a cancelled "create a keyring?".
            self._dialog_was_cancelled = True
            self._set_state("locked")
            raise KeyringLocked from None
        except Exception as error:  # Each backend fails in its own way.
            self._set_state("missing")
            cause = wording.one_line(str(error) or type(error).__name__, 300).rstrip(".")
            raise UserError(f"The system's keyring failed: {cause}.") from error
        self._dialog_was_cancelled = False
        self._set_state("unlocked")
        return result

    def _refuse_unwanted_dialog(self, ring: "KeyringBackend", dialog: ShowDialog) -> None:
        locked = _is_locked(ring)
        if locked or (locked is None and self._dialog_was_cancelled):
            self._set_state("locked")
            if dialog == "never" or self._dialog_was_cancelled:
                raise KeyringLocked

    def _set_state(self, state: KeyringState) -> None:
        if state != self.state:
            self.state = state
            self.on_change()


def _is_locked(ring: "KeyringBackend") -> bool | None:
    """Whether a call would show a dialog. None unless it is the Secret Service, which alone can tell."""
    from keyring.backends import SecretService, chainer

    first = next(iter(ring.backends), ring) if isinstance(ring, chainer.ChainerBackend) else ring
    if not isinstance(first, SecretService.Keyring) or hasattr(first, "preferred_collection"):
        return None
    import secretstorage

    with contextlib.closing(secretstorage.dbus_init()) as bus:
        try:
            return bool(secretstorage.Collection(bus).is_locked())
        except secretstorage.ItemNotFoundException:  # A call would offer to create one.
            return True
