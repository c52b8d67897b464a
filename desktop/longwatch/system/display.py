"""Passes on Wayland's focus token, and explains why no window can open: no display, or missing libraries."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Final

_FOCUS_TOKEN: Final = "XDG_ACTIVATION_TOKEN"
_INSTALLERS: Final = (("apt", "apt install"), ("dnf", "dnf install"), ("pacman", "pacman -S"))

# The system libraries that Qt's wheels link to, and their packages in the order of _INSTALLERS.
_FOR_QT: Final = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libX11.so.6": ("libx11-6", "libX11", "libx11"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
}
_FOR_X11: Final = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil", "xcb-util-renderutil"),
    "libxcb-render.so.0": ("libxcb-render0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-shm.so.0": ("libxcb-shm0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util", "xcb-util"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
}
_FOR_WAYLAND: Final = {
    "libwayland-client.so.0": ("libwayland-client0", "libwayland-client", "wayland"),
    "libwayland-cursor.so.0": ("libwayland-cursor0", "libwayland-cursor", "wayland"),
}
_FOR_DISPLAY: Final = {"DISPLAY": _FOR_X11, "WAYLAND_DISPLAY": _FOR_WAYLAND}


def has_no_display() -> bool:
    return _needs_display() and not _display_variables()


def focus_token() -> str:
    """Return the token that lets this launch take the focus. Without one, Wayland raises no window."""
    return os.environ.get(_FOCUS_TOKEN, "")


def set_focus_token(token: str) -> None:
    """Set the focus token that Qt uses for the next window that is activated."""
    if token:
        os.environ[_FOCUS_TOKEN] = token


def explain_failure(qt_error: str = "") -> str:
    """Explain why Qt cannot start. This tries to load its libraries, so call it only on failure."""
    way_out = f'Longwatch also works without a window: {_start_command()} ask "your question"'
    return f"The window cannot open: {_failure_cause(qt_error)}\n{way_out}"


def _start_command() -> str:
    """The command that starts this Longwatch. After `make run` it is not on the PATH."""
    scripts = Path(sys.executable).parent
    own, on_path = shutil.which("longwatch", path=scripts), shutil.which("longwatch")
    if own is None:
        return f"{shlex.quote(sys.executable)} -m longwatch"
    is_on_path = on_path and Path(on_path).samefile(own)
    return "longwatch" if is_on_path else f"{shlex.quote(str(scripts))}/longwatch"


def _failure_cause(qt_error: str) -> str:
    if has_no_display():
        return "there is no display (neither DISPLAY nor WAYLAND_DISPLAY is set). Start it from a desktop."
    if missing := _missing_libraries():
        return f"Qt needs {', '.join(missing)}. {_how_to_install(missing)}"
    if _needs_display() and "platform plugin" in qt_error:
        tried = " or ".join(f"{name}={os.environ[name]}" for name in _display_variables())
        return f"no display answers at {tried}. Start it from a desktop, or over `ssh -X`."
    return f"Qt could not start. It said: {' '.join(qt_error.split())}"


def _needs_display() -> bool:
    platforms = os.environ.get("QT_QPA_PLATFORM", "").split(";")
    on_a_display = all(not name or name.startswith(("xcb", "wayland")) for name in platforms)
    return sys.platform == "linux" and on_a_display


def _display_variables() -> list[str]:
    return [name for name in _FOR_DISPLAY if os.environ.get(name)]


def _missing_libraries() -> dict[str, tuple[str, ...]]:
    needed: dict[str, tuple[str, ...]] = dict(_FOR_QT) if sys.platform == "linux" else {}
    for name in _display_variables() if _needs_display() else ():
        needed.update(_FOR_DISPLAY[name])
    return {library: packages for library, packages in needed.items() if not _can_load(library)}


def _can_load(library: str) -> bool:
    import ctypes

    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _how_to_install(missing: dict[str, tuple[str, ...]]) -> str:
    for column, (program, command) in enumerate(_INSTALLERS):
        if shutil.which(program):
            packages = dict.fromkeys(names[column] for names in missing.values())
            return f"Install with:\n    sudo {command} {' '.join(packages)}"
    return "Install what provides these with your system's package manager."
