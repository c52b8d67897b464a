"""The process that ends a killed runtime's commands, and reviews what they wrote."""

import asyncio
import os
import signal

from longwatch.sandbox.engines.registry import EngineRegistry
from longwatch.sandbox.git.guard import GitGuard
from longwatch.system.children import Children
from longwatch.system.launch import TOKEN_VARIABLE
from longwatch.system.login_shell import LoginShell
from longwatch.system.paths import Paths
from longwatch.system.process_tree import end_process_tree


def after_crash() -> None:
    """End the dead runtime's commands and review their writes. A new runtime ends this and takes over."""
    dead_runtime, _, _ = os.environ[TOKEN_VARIABLE].rpartition(".")
    end_process_tree(f"{dead_runtime}.")
    asyncio.run(_recover_and_review(Paths.from_environment()))


async def _recover_and_review(paths: Paths) -> None:
    children = Children(paths.identity)
    engines = EngineRegistry(children, LoginShell(children), paths)
    await engines.recover()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A revert must not end before it is recorded.
    await GitGuard(paths, children, engines.trusted_path).review_after_crash()
