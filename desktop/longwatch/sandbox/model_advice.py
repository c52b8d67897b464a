"""Tells the model about its sandbox: in the system prompt, and when a command fails for lack of access."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.sandbox.engines.protocol import SandboxEngine

_OFFLINE: Final = re.compile(
    r"could not resolve|failure (in name resolution|resolving)|name or service not known|bad address"
    r"|network is unreachable|getaddrinfo|\bENOTFOUND\b|EAI_AGAIN|ECONNREFUSED|dns error|no such host"
    r"|connection refused|(failed to|couldn't|can't|cannot|could not) connect|unknown ?host",
    re.IGNORECASE,
)
_LOOPBACK: Final = re.compile(r"\blocalhost\b|\b127\.0\.0\.1\b|\b0\.0\.0\.0\b|\[::1]")
_NO_PROGRAM: Final = re.compile(r": (command )?not found")
_NO_INTERPRETER: Final = re.compile(r"bad interpreter|required file not found|bin/python[\d.]*: No such file")
_NO_REPOSITORY: Final = re.compile(r"not a git repository", re.IGNORECASE)
_NO_PATH: Final = re.compile(r"no such file|can't cd|nonexistent|does not exist|\bENOENT\b", re.IGNORECASE)
_READ_ONLY: Final = re.compile(r"read-only file system|\bEROFS\b|resource busy", re.IGNORECASE)
_SENDS_HOME: Final = re.compile(r"\b(mv|cp|rsync)\s[^;&|\n]*\s[\"']?(~|\$\{?HOME\b)(?!\}?[\"']?/\.)")
_LEADS_OUT: Final = re.compile(r"(?<![\w./])(?:/[\w.]|~/|\$\{?HOME|\.\./)")


@dataclass(frozen=True)
class SandboxInfo:
    engine: SandboxEngine
    folder: Path
    network: bool
    references: tuple[str, ...]
    may_ask: bool
    """Whether the run has `request_restart`."""
    lost: str = ""
    """Why the sandbox that this computer had no longer works, and what to do. The engine is then none."""

    @property
    def briefing(self) -> str:
        """Return the text that tells the model what its sandbox allows."""
        lines = [f"Reference folders, read-only: {', '.join(self.references)}"] if self.references else []
        if self.lost:
            lines.append("The sandbox has stopped working, so the user is asked before each command.")
        if not self.engine.confines:
            return "\n".join(lines)
        where = "a Linux container" if self.engine.has_own_programs else "a sandbox"
        opening = (
            f"Commands run in {where} with {'the' if self.network else 'no'} network. "
            "They can write only to the folder, /tmp and a HOME of their own, and see none of the user's "
            "other files. Git's hooks, and settings that make git run a program, cannot be changed."
        )
        return "\n".join([opening, *lines])

    @property
    def ports_note(self) -> str:
        """A note on who can reach a server that a command starts. Empty if everyone can."""
        if not self.engine.confines or self.network:
            return ""
        among_commands = (
            "Your commands share one localhost, but the user's browser cannot reach a server on it."
            if self.engine.needs_restart
            else "Each command has a localhost of its own, so neither another command nor the user's browser "
            "can reach its server. To try a server, start it with & and call it in the same command."
        )
        way = self.way_to("network: true")
        return f"{among_commands} With the network, all share the computer's localhost. {way}"

    def cautions(self, command: str) -> Iterator[str]:
        """Yield warnings about what a command may seem to have done, but has not."""
        if self.engine.confines and _SENDS_HOME.search(command):
            yield (
                "~ is the sandbox's own home, not the user's. The user cannot see files there, and they are "
                "deleted later. Keep the user's files in the folder, and say where they should go."
            )

    def advice(self, command: str, output: str) -> Iterator[str]:
        """Yield hints for the model where a command's output suggests that the sandbox was in the way."""
        if not self.engine.confines:
            return
        if not self.network and _OFFLINE.search(output):
            is_local = _LOOPBACK.search(f"{command} {output}")
            remedy = self.ports_note if is_local else self.way_to("network: true")
            yield f"The sandbox has no network. {remedy}"
        if _NO_PROGRAM.search(output):
            yield f"The sandbox may lack that program. {self.way_to('its Debian package in packages')}"
        elif _NO_INTERPRETER.search(output):
            yield (
                "Perhaps its interpreter is outside the sandbox, as with a virtual environment that was made "
                "on the user's computer. Leave theirs as it is, and make another under HOME."
            )
        elif _NO_PATH.search(output) and _LEADS_OUT.search(command.replace(str(self.folder), ".")):
            yield f"The sandbox sees little outside the folder. {self.way_to('a folder to read in mounts')}"
        if _NO_REPOSITORY.search(output) and (top := self._repository_above):
            yield (
                f"The folder is part of the repository {top}, which the sandbox does not have, so do not run "
                f"git init. Git can read it once that is granted. {self.way_to(f'{top} in mounts')} "
                "Committing takes a chat whose folder is the whole repository."
            )
        if _READ_ONLY.search(output):
            yield (
                "The sandbox can write only to the folder, /tmp and its HOME, and not to .git/config or "
                ".git/hooks. For git, pass settings with -c. If .git was deleted, git init fails here too: "
                "ask the user to run git init, or to Undo the deletion. Anything else is for the user to do."
            )

    @property
    def _repository_above(self) -> Path | None:
        places = (self.folder, *self.folder.parents)
        top = next((place for place in places if os.path.lexists(place / ".git")), None)
        return None if top in (self.folder, Path.home()) else top

    def way_to(self, wanted: str) -> str:
        """Return a sentence that tells the model how to get a grant: by a tool, or from the user."""
        if self.may_ask:
            return f"To ask the user, call request_restart with {wanted}."
        return "The user can change that on the Sandbox page of Settings."
