"""Getting hold of another machine's runtime, by running `longwatch rpc` there."""

import asyncio
import contextlib
import re
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.wording import one_line
from longwatch.rpc import framing
from longwatch.rpc.methods.runtime import Hello
from longwatch.rpc.reach import NOT_RUNNING, Start, Unreachable
from longwatch.system.remote_host import RemoteHost, SshAsker, SshQuestion
from longwatch.system.sockets import Streams
from longwatch.system.ssh import REMOTE_LONGWATCH, Ssh

_KNOCK: Final = "longwatch-knock"
_SSH_FAILED: Final = 255
_NO_SUCH_COMMAND: Final = (126, 127)

_REFUSALS: Final = {
    r"IDENTIFICATION HAS CHANGED|REVOKED HOST KEY|Host key for .* has changed": (
        "The host key of {host} is not the one that ssh knows, so this may be another machine. "
        "`ssh {host}` in a terminal tells more."
    ),
    r"Host key verification failed": (
        "ssh does not trust the host key of {host}. Run `ssh {host}` in a terminal, and check the key."
    ),
    r"Permission denied \(|Too many authentication failures": (
        "{host} refused the login. Check the user name, and that it has your key: `ssh-copy-id {host}`."
    ),
    r"Bad configuration option|Bad owner or permissions|bad configuration options|Unable to negotiate": (
        "ssh cannot connect to {host} as it is set up: {said}."
    ),
}
"""What ssh says when trying again would not help, and might get this computer banned."""

_OUTAGES: Final = {
    r"Could not resolve hostname": "The name {host} is not known. Check its spelling, and the network.",
    r"Connection refused": "{host} refused the connection. Check the port, and that sshd runs there.",
    r"timed out|No route to host|Network is unreachable|not responding": (
        "{host} does not answer. Check the network, and that it is on."
    ),
    r"": "The connection to {host} failed: {said}. Check that `ssh {host}` works.",
}


class LoginWanted(UserError):
    """ssh has a question, and there is nobody to ask."""


async def reach_host(host: RemoteHost, start: Start, ask: SshAsker | None) -> Streams | None:
    ssh = Ssh(host, ask)
    try:
        async with ssh.starting(command=f"{REMOTE_LONGWATCH} rpc --start {start}") as (reader, writer):
            writer.write(framing.encode(id=_KNOCK, method=Hello.method))
            if await _is_answered(reader):
                return reader, writer
            status, said = await ssh.ended()
            writer.close()
    except TimeoutError:
        raise Unreachable(
            f"Longwatch on {host.target} did not answer in time. "
            f"Check that `ssh {host.target} true` ends without asking anything."
        ) from None
    if question := ssh.login.unanswered:
        raise UserError(f"The login to {host.target} was cancelled.") if ask else _unasked(host, question)
    if status == NOT_RUNNING:
        return None
    raise _failure(host, status, said)


async def _is_answered(reader: asyncio.StreamReader) -> bool:
    """Read up to the answer to our knock. What a shell's start-up files print comes before it."""
    with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
        for end in (f'"id":"{_KNOCK}",'.encode(), b"\n"):
            await _skip_past(reader, end)
        return True
    return False


async def _skip_past(reader: asyncio.StreamReader, end: bytes) -> None:
    while True:
        try:
            await reader.readuntil(end)
        except asyncio.LimitOverrunError as overrun:
            await reader.readexactly(overrun.consumed)
        else:
            return


def _unasked(host: RemoteHost, question: SshQuestion) -> LoginWanted:
    name = host.target
    if question.kind == "trust":
        return LoginWanted(
            f"ssh does not know the host key of {name}. Run `ssh {name}` once, and check the key."
        )
    return LoginWanted(
        f"{name} needs a password, a passphrase or a code. "
        "To log in without typing, use `ssh-copy-id` or `ssh-add`."
    )


def _failure(host: RemoteHost, status: int, said: str) -> UserError:
    name = host.target
    last = one_line(said.strip().rpartition("\n")[2], 300).rstrip(".") or f"exit status {status}"
    if status in _NO_SUCH_COMMAND:
        return UserError(
            f"Longwatch was not found on {name}. Install it there, or link to it from ~/.local/bin/longwatch."
        )
    if 0 <= status < _SSH_FAILED:
        return UserError(f"Longwatch did not start on {name}: {last}.")
    for pattern, sentence in _REFUSALS.items():
        if re.search(pattern, said):
            host.secrets.clear()
            return UserError(sentence.format(host=name, said=last))
    sentence = next(sentence for pattern, sentence in _OUTAGES.items() if re.search(pattern, said))
    return Unreachable(sentence.format(host=name, said=last))
