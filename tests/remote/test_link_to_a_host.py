"""What the window and the command line share of reaching a host."""

import asyncio
import socket

import pytest

from longwatch.core.errors import UserError
from longwatch.core.limits import BLOB_CHUNK_BYTES
from longwatch.rpc.attachment_upload import Pasted, attach, whole_text
from longwatch.rpc.methods.runtime import Hello
from longwatch.rpc.reconnecting_link import Link
from longwatch.system.remote_host import RemoteHost
from tests.support.sshd import LOOPBACK
from tests.support.waiting import until


@pytest.fixture
async def link(far):
    yield (link := Link(RemoteHost("far")))
    await link.close()


async def test_a_file_arrives_whole_though_the_link_is_cut_at_each_piece(far, link):
    text, cut_at = "\n".join(f"{number:099}" for number in range(BLOB_CHUNK_BYTES // 40)), []

    def cut(progress):
        if progress.message == "Copying":
            cut_at.append(progress.done)
            far.wire.cut()

    await link.call(Hello())
    attachment = await attach(link, Pasted("long.txt", text.encode()), cut)
    assert (await whole_text(link, attachment) == text, len(cut_at)) == (True, 3)


async def test_a_runtime_that_died_is_started_again_but_not_one_that_was_stopped_meanwhile(far, link):
    first = (await link.call(Hello())).pid
    far.runtime().kill()
    assert (await link.call(Hello())).pid != first

    far.wire.is_down = True
    far.wire.cut()
    far.runtime().terminate()
    await until(lambda: not far.runtime())
    far.wire.is_down = False
    with pytest.raises(UserError, match="The runtime on far was stopped"):
        await link.call(Hello())
    assert not far.runtime()
    link.start_runtime()
    assert (await link.call(Hello())).pid == far.runtime().pid


async def test_a_page_on_the_hosts_loopback_opens_at_the_same_address_here(far):
    async def serve(reader, writer):
        writer.write(b"signed in by " + await reader.readline())
        writer.close()

    link = Link(RemoteHost("far"))
    async with await asyncio.start_server(serve, LOOPBACK, 0) as page:
        port = page.sockets[0].getsockname()[1]
        with socket.create_server(("127.0.0.1", port)), pytest.raises(UserError, match="is not free"):
            await link.forward_port_of(f"http://127.0.0.1:{port}/callback")
        await link.forward_port_of(f"http://127.0.0.1:{port}/callback")
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"code\n")
        assert await reader.read() == b"signed in by code\n"
        writer.close()
        await link.call(Hello())  # A runtime that is ended before it answers would be started again.
    await link.close()
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection("127.0.0.1", port)
