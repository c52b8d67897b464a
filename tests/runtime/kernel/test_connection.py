import asyncio
import contextlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from docs.reference.rpc import declared
from longwatch.core.errors import UserError
from longwatch.core.runs import Reason
from longwatch.rpc import framing
from longwatch.rpc.client import RpcClient
from longwatch.rpc.connect import connect_or_start
from longwatch.rpc.methods.chats import ListChats, ReadChat, Send, Subscribe, UpdateChat
from longwatch.rpc.methods.runs import ListRuns
from longwatch.rpc.methods.runtime import Hello, Watch
from longwatch.rpc.reconnecting_link import Link, LinkState
from longwatch.rpc.requests import Request, result_type
from longwatch.runtime.app import build
from longwatch.runtime.kernel.event_bus import EventBus
from longwatch.runtime.kernel.lifecycle import Lifecycle
from longwatch.runtime.kernel.router import Commit
from longwatch.system.keys import KeyChain
from longwatch.system.launch import launch_runtime
from longwatch.system.single_instance import was_stopped
from longwatch.system.socket_address import address
from tests.support.app import App, is_alive
from tests.support.scripted_model import hang, say, shell
from tests.support.waiting import until

BIG = "x" * 1_000_000


class Collector:
    def __init__(self):
        self.entries = []

    def apply_entry(self, entry):
        self.entries.append(entry)

    def drop_deltas(self):
        pass


async def test_clients_that_start_at_once_get_one_runtime_behind_a_private_socket(tmp_path):
    os.environ["LONGWATCH_HOME"] = str(tmp_path / ("too long for a socket " * 6))
    app = App(tmp_path, "http://127.0.0.1:1")
    try:
        started = await asyncio.gather(*(app.cli("runtime", "start", "--json") for _ in range(3)))
        assert len({each.json["pid"] for each in started}) == 1
        assert Path(address(app.paths)).parent.stat().st_mode & 0o777 == 0o700
    finally:
        await app.close()


async def test_a_runtime_that_lost_the_race_to_start_does_not_undo_a_stop(app, tmp_path):
    with (tmp_path / "complaints").open("wb") as complaints:
        slow = launch_runtime(app.paths, complaints)
    slow.send_signal(signal.SIGSTOP)
    try:
        assert (await app.cli("runtime", "start", "--json")).json["pid"] != slow.pid
        await app.cli("runtime", "stop")
    finally:
        slow.send_signal(signal.SIGCONT)
    await until(lambda: slow.poll() is not None or not was_stopped(app.paths))
    assert (slow.poll(), was_stopped(app.paths)) == (0, True)
    assert (await app.cli("runtime", "start")).code == 0


async def test_the_handshake_lists_every_declared_method_and_explains_a_mismatch(warm):
    assert set((await warm.call(Hello())).capabilities) == {shape.method for shape in declared()}
    with pytest.raises(UserError, match="speaks protocol 1, not 2"):
        await warm.call(Hello(protocol=2))


async def test_each_handler_returns_what_its_method_declares(app):
    app.paths.data.mkdir()
    with contextlib.closing(build(app.paths, KeyChain(app.paths))) as runtime:
        for route in runtime.router.routes.values():
            assert issubclass(route.request_type, Request)
            result = result_type(route.request_type)
            assert route.handler.__annotations__["return"] in (result, Commit[result], None)


async def test_malformed_and_oversized_messages_get_errors_and_harm_nobody(warm):
    reader, writer = await connect_or_start(warm.paths)
    hello = b'{"jsonrpc": "2.0", "id": 1, "method": "hello"'
    cases = {
        b"{nonsense": -32700,
        b"\xff\xfe": -32700,
        b"[" * 100_000: -32700,
        b"[]": -32600,
        b'{"method": "hello"}': -32600,
        b'{"jsonrpc": "2.0", "id": {}, "method": "hello"}': -32600,
        b'{"jsonrpc": "2.0", "id": 1, "method": "helo"}': -32601,
        hello + b', "params": {"protocol": "x"}}': -32602,
        hello + b', "params": [1]}': -32602,
        b" " * (64 * 2**20) + hello + b"}": -32600,
    }
    with (
        contextlib.closing(writer),
        contextlib.closing(RpcClient(await connect_or_start(warm.paths))) as other,
    ):
        for line, code in cases.items():
            writer.write(line + b"\n")
            assert json.loads(await reader.readline())["error"]["code"] == code, line[:50]
        writer.write(hello + b"}\r\n")
        assert json.loads(await reader.readline())["result"]["pid"] == (await other.call(Hello())).pid


async def test_a_change_that_is_sent_twice_takes_effect_once_even_across_a_crash(app):
    request = Send(text="/help", request_id="mine")
    first = await app.call(request)
    await app.kill()
    assert await app.call(request) == first
    assert len(await app.call(ListChats())) == len(await app.call(ListRuns())) == 1


async def test_a_client_that_stops_reading_neither_stalls_nor_grows_the_runtime(app):
    chat = (await app.call(Send(text=f"/help {BIG}"))).chat.id
    runtime = await app.process()
    _, greedy = await connect_or_start(app.paths)
    deaf_reader, deaf = await connect_or_start(app.paths)
    with contextlib.closing(greedy), contextlib.closing(deaf):
        before = runtime.memory_info().rss
        greedy.write(framing.encode(id=1, method="chats.read", params={"chat": chat}) * 300)
        deaf.write(framing.encode(id=1, method="chats.subscribe", params={"chat": chat, "after": 1}))
        await deaf_reader.readline()
        for _ in range(100):
            await app.call(Send(text=f"/help {BIG}", chat=chat))
        assert runtime.memory_info().rss - before < 60 * 2**20
        assert len(await deaf_reader.read()) < 20 * 2**20


async def test_a_link_misses_no_event_across_a_crash_and_respects_a_stop(app):
    chat = (await app.call(Send(text="/help"))).chat.id
    link, collector = Link(app.paths), Collector()
    try:
        await link.follow(chat, 0, collector)
        await app.kill()
        await app.call(Send(text="/usage", chat=chat))
        await link.call(Send(text="/mode", chat=chat))
        await until(lambda: len(collector.entries) == 3)
        assert tuple(collector.entries) == (await app.call(ReadChat(chat=chat))).entries

        await app.cli("runtime", "stop")
        with pytest.raises(UserError, match="was stopped"):
            await link.call(UpdateChat(chat=chat, title="a"))
        assert (link.state, await app.process()) == (LinkState.DOWN, None)
        link.start_runtime()
        assert (await link.call(UpdateChat(chat=chat, title="a"))).title == "a"
    finally:
        await link.close()


async def test_the_runtime_leaves_only_after_work_and_clients_are_gone():
    hub, looks = EventBus(), []

    def attend():
        looks.append(None)
        if len(looks) == 30:
            hub.clients.add("a client")
        if len(looks) == 60:
            hub.remove_client("a client")
        return len(looks) < 30

    assert await Lifecycle(hub, ()).wait_for_stop(attend, idle_seconds=0.02) is Reason.RUNTIME_STOP
    assert len(looks) >= 60


async def test_a_runtime_whose_home_was_made_anew_leaves_its_successor_alone(app):
    await app.call(Hello())
    old = await app.process()
    shutil.rmtree(app.paths.data)
    app.configure("[mcp.slow]\ncommand = 'sleep'\nargs = ['600']")
    await app.call(Hello())
    new = await app.process()
    [child] = await until(new.children)
    old.terminate()
    await until(lambda: not is_alive(old))
    assert (await app.process(), is_alive(child)) == (new, True)


async def test_a_client_that_gives_up_waiting_leaves_no_socket_behind(warm, model):
    model.script(hang())
    run = await warm.send("go")
    await model.reached(step=1)
    runtime = await warm.process()
    before = runtime.num_fds()
    for _ in range(20):
        _, writer = await connect_or_start(warm.paths)
        writer.write(framing.encode(id=1, method="runs.wait", params={"run": run.id}))
        writer.close()
    await warm.call(Hello())
    await until(lambda: runtime.num_fds() <= before)


async def test_a_client_knows_of_a_prompt_before_its_chat_shows_it(app, model):
    model.script(say("Hello."), shell("touch made"))
    chat, notices = (await app.ask("Hi")).chat, []
    with contextlib.closing(RpcClient(await connect_or_start(app.paths), notices.append)) as client:
        await client.call(Watch())
        await client.call(Subscribe(chat=chat))
        await app.send("Go on", chat=chat, mode="ask")
        prompt = await app.prompt()
        await client.call(Hello())  # Its answer comes after both notices.
    telling = [each.method for each in notices if prompt.id in each.model_dump_json()]
    assert [method for method in telling if method != "run"] == ["prompt", "event"]
