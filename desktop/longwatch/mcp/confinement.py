"""A server's command in a sandbox."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from longwatch.core.config import McpServer
from longwatch.core.errors import UserError
from longwatch.mcp.failures import Failure
from longwatch.mcp.surroundings import Surroundings
from longwatch.sandbox.boundary import why_forbidden
from longwatch.sandbox.sandboxes import OpenSandbox
from longwatch.system.files import make_private_folder
from longwatch.system.paths import Paths, real_path


def folder_of(config: McpServer, paths: Paths) -> Path:
    """What it may write to. Servers with no folder share an empty one."""
    if config.folder or config.cwd:
        return real_path(config.folder or config.cwd or "", Path.home())
    return real_path(paths.scratch / "mcp-servers")


async def confined(config: McpServer, surroundings: Surroundings) -> tuple[OpenSandbox, Path]:
    """Its sandbox and its folder. It can also read its own program, and the paths among its arguments."""
    sandboxes = surroundings.sandboxes
    folder = folder_of(config, sandboxes.paths)
    if not (config.folder or config.cwd):
        make_private_folder(folder)
    program = shutil.which(config.command or "", path=config.env.get("PATH"))
    try:
        await sandboxes.retry_if_lost()
        if not (situation := await sandboxes.describe(folder)).engine.confines:
            raise UserError(situation.lost or "It is to run in the sandbox, and there is none.")
        named = [*named_paths(config, folder, sandboxes.paths)]
        return await sandboxes.open(
            folder, also=named, programs=[Path(program).parent] if program else []
        ), folder
    except UserError as error:
        raise Failure("other", str(error), "Fix the sandbox, or take the server out of it.") from None


def named_paths(config: McpServer, folder: Path, paths: Paths) -> Iterator[Path]:
    """Not one in its own folder, where it could have left a link."""
    for path in map(Path, config.args):
        with contextlib.suppress(OSError, ValueError):
            is_elsewhere = path.is_absolute() and not path.is_relative_to(folder)
            if is_elsewhere and path.exists() and not why_forbidden(real_path(path), paths):
                yield path
