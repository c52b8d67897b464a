"""Runs a file's conversion in a child process, under limits on time and memory."""

import asyncio
import contextlib
import re
import subprocess
from dataclasses import dataclass
from typing import Final

import psutil

from longwatch.attachments.conversion import ConversionJob, Converted, Unreadable
from longwatch.attachments.formats import convert, is_trivial, read_child_result
from longwatch.core import wording
from longwatch.core.limits import CONVERSION_BYTES, CONVERSION_SECONDS
from longwatch.system.children import Children
from longwatch.system.launch import own_command

_MEMORY_CHECK_SECONDS: Final = 0.05
_SPLIT: Final = "Split it into smaller files."


@dataclass(frozen=True)
class Converter:
    children: Children
    seconds: float = CONVERSION_SECONDS
    memory: int = CONVERSION_BYTES

    async def convert(self, job: ConversionJob) -> Converted:
        """Convert a trivial file on a thread, and any other in a child with limited time and memory."""
        if await asyncio.to_thread(is_trivial, job):
            return await asyncio.to_thread(convert, job)
        command = own_command("--convert", str(job.folder), job.ending)
        async with self.children.spawn(command, stderr=subprocess.DEVNULL) as process:
            following = asyncio.create_task(_relay_progress_until_exit(process, job))
            try:
                async with asyncio.timeout(self.seconds):
                    while (await asyncio.wait([following], timeout=_MEMORY_CHECK_SECONDS))[1]:
                        self._kill_if_over_memory(process)
            except TimeoutError:
                raise Unreadable(f"took over {wording.duration(self.seconds)} to read. {_SPLIT}") from None
            finally:
                following.cancel()
        if process.returncode:
            raise Unreadable("could not be read: its reader crashed. It is damaged, or too large.")
        return await asyncio.to_thread(read_child_result, job.folder)

    def _kill_if_over_memory(self, process: asyncio.subprocess.Process) -> None:
        """Kill a child over the limit, and raise Unreadable. Only Linux enforces a process's own limit."""
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if psutil.Process(process.pid).memory_info().rss > self.memory:
                process.kill()
                raise Unreadable(f"needs over {wording.size(self.memory)} of memory to read. {_SPLIT}")


async def _relay_progress_until_exit(process: asyncio.subprocess.Process, job: ConversionJob) -> None:
    assert process.stdout
    async for line in process.stdout:
        if counts := re.fullmatch(rb"(\d+) (\d+)\s*", line):
            job.report(int(counts[1]), int(counts[2]))
    await process.wait()
