"""Starts Longwatch in the tray at login. The system's autostart list is the only record of this choice."""

import os
import plistlib
import re
import subprocess
import sys
from pathlib import Path

from longwatch.core.errors import UserError
from longwatch.system.files import write_atomically
from longwatch.system.launch import own_command
from longwatch.system.paths import RESOURCES, Paths


def set_start_at_login(paths: Paths, wanted: bool) -> None:
    try:
        if wanted:
            _add_entry(paths)
        elif starts_at_login(paths):
            _remove_entry(paths)
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        raise UserError(f"That could not be saved: {error.strerror}{place}.") from None


def _entry_name(paths: Paths) -> str:
    return f"longwatch-{paths.identity}" if paths.custom_home else "longwatch"


if sys.platform == "win32":
    import winreg

    def _open_run_key() -> winreg.HKEYType:
        return winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Run")

    def starts_at_login(paths: Paths) -> bool:
        try:
            with _open_run_key() as key:
                return bool(winreg.QueryValueEx(key, _entry_name(paths)))
        except OSError:
            return False

    def _add_entry(paths: Paths) -> None:
        program, *arguments = own_command("--tray")
        # Unlike python.exe, it opens no console.
        line = subprocess.list2cmdline([program.replace("python.exe", "pythonw.exe"), *arguments])
        if home := paths.custom_home:
            line = f'cmd /c set "LONGWATCH_HOME={home}" && start "" {line}'
        with _open_run_key() as key:
            winreg.SetValueEx(key, _entry_name(paths), 0, winreg.REG_SZ, line)

    def _remove_entry(paths: Paths) -> None:
        with _open_run_key() as key:
            winreg.DeleteValue(key, _entry_name(paths))

else:

    def starts_at_login(paths: Paths) -> bool:
        try:
            entry = _entry_file(paths).read_bytes()
        except OSError:
            return False
        # This is how a desktop's own settings switch an entry off.
        return not re.search(rb"(?m)^(Hidden=true|X-GNOME-Autostart-enabled=false)", entry)

    def _add_entry(paths: Paths) -> None:
        command = own_command("--tray")
        if home := paths.custom_home:
            command = ["/usr/bin/env", f"LONGWATCH_HOME={home}", *command]
        agent = {"Label": _entry_name(paths), "ProgramArguments": command, "RunAtLoad": True}
        entry = plistlib.dumps(agent) if sys.platform == "darwin" else _desktop_entry(command)
        write_atomically(_entry_file(paths), entry)

    def _remove_entry(paths: Paths) -> None:
        _entry_file(paths).unlink()

    def _entry_file(paths: Paths) -> Path:
        if sys.platform == "darwin":
            return Path.home() / "Library" / "LaunchAgents" / f"{_entry_name(paths)}.plist"
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return config / "autostart" / f"{_entry_name(paths)}.desktop"

    def _desktop_entry(command: list[str]) -> bytes:
        quoted = " ".join('"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"' for word in command)
        # The file's own escapes are undone before the command's are.
        line = quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%")
        icon = RESOURCES / "icons" / "longwatch.svg"
        return os.fsencode(f"[Desktop Entry]\nType=Application\nName=Longwatch\nIcon={icon}\nExec={line}\n")
