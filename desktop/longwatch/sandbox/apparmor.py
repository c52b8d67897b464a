"""Recognises that AppArmor keeps bubblewrap from working, as on Ubuntu 24.04, and gives the cure."""

import contextlib
import re
import sys
from pathlib import Path
from typing import Final

_RESTRICTION: Final = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# The first two are what bubblewrap says once AppArmor has left it no capabilities in its new namespace.
_SYMPTOM: Final = re.compile(r"uid map: Permission denied|RTM_NEW(ADDR|LINK)|[cC]reat(e|ing) new namespace")
_PACKAGED: Final = Path("/usr/lib/longwatch/longwatch")
_OUR_PROFILE: Final = (
    "sudo cp /usr/share/longwatch/apparmor/longwatch /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/longwatch && longwatch runtime stop"
)
_UBUNTUS_PROFILE: Final = (
    "sudo apt install apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)


def cure(complaint: str) -> str:
    """Return what to do about a failure of bubblewrap, if AppArmor is the cause."""
    with contextlib.suppress(OSError):
        if _SYMPTOM.search(complaint) and _RESTRICTION.read_bytes().strip() == b"1":
            command = _OUR_PROFILE if Path(sys.executable).resolve() == _PACKAGED else _UBUNTUS_PROFILE
            return f"AppArmor denies bubblewrap its user namespaces. To allow them, run `{command}`."
    return ""
