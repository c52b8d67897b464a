"""Loading a file for a tool."""

import hashlib
import os
from pathlib import Path

from longwatch.core import wording
from longwatch.core.errors import UserError
from longwatch.core.limits import FILE_BYTES
from longwatch.system.nofollow import open_file


def load(path: Path, name: str) -> bytes | None:
    """A regular file's content, or None if there is nothing at the resolved path."""
    try:
        with open_file(path) as file:
            if os.fstat(file.fileno()).st_size > FILE_BYTES:
                raise UserError(
                    f"{name} is over the limit of {wording.size(FILE_BYTES)}. Use the shell for it."
                )
            return file.read()
    except IsADirectoryError:
        raise UserError(f"{name} is a folder. Use find to list it.") from None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"{name} cannot be read: {error.strerror}.") from error


def digest(content: bytes | None) -> str:
    return "absent" if content is None else hashlib.sha256(content).hexdigest()
