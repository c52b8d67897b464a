"""What a tool's class declares reaches the front ends and the check of config.toml."""

import contextlib
import json
import sqlite3

from longwatch.core.messages import Reply, ToolCall
from longwatch.core.tools import headline
from longwatch.rpc.methods.chats import ReadChat
from longwatch.rpc.methods.settings import GetSettings
from longwatch.store.store import Store
from tests.support.past import write_chat
from tests.support.scripted_model import call, say

STORED = [
    ("read", {"path": "a.txt", "offset": 3}, "Read a.txt", None),
    ("grep", {"pattern": "x", "path": ""}, "Search x", None),
    ("ask_user", {"questions": [{}]}, "Question", None),
    ("spawn_agent", {"role": "scout", "task": "Look"}, "Worker scout Look", "worker"),
    ("irc", {"op": "list", "to": []}, "Crew list", "message"),
    ("submit_result", {"summary": "Done"}, "Result Done", "report"),
    ("mcp_call", {"server": "tea", "tool": "steep", "args": {}}, "tea steep", None),
    ("tea__steep", {"cups": 2}, 'tea steep {"cups": 2}', None),
    ("gone", {"cups": 2, "milk": False}, "gone 2", None),
]


async def test_calls_that_were_stored_earlier_are_read_with_their_summary_lines_and_cards(app):
    app.paths.data.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Store(app.paths.data, lambda _: None, str)) as store:
        write_chat(store, "old", ["Go"])
        calls = (ToolCall(id=name, name=name, arguments=json.dumps(given)) for name, given, *_ in STORED)
        store.journal.append("old", None, Reply(model="work/m", parts=tuple(calls)))
    reply = (await app.call(ReadChat(chat="old"))).entries[-1].event
    assert [(str(headline(each)), each.card) for each in reply.calls] == [row[2:] for row in STORED]


async def test_how_a_call_is_shown_is_not_stored(app, model):
    model.script(call("find", pattern="*.txt"), say("None."))
    first, _ = await app.events(await app.ask("Look"), Reply)
    assert str(headline(first.calls[0])) == "Find *.txt"
    await app.close()
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database:
        [body] = database.execute("SELECT body FROM events WHERE type = 'reply' ORDER BY number").fetchone()
    assert "display" not in json.loads(body)["parts"][0]


async def test_a_rule_for_a_tool_that_does_not_exist_gets_a_warning(app):
    unknown = ["bash", "Read", "gti__log", "submit_result"]
    known = ["git__*", "git*", "*", "mcp_describe", "skill", "without_undo"]
    rules = (f'[[permissions.rules]]\naction = "deny"\ntool = "{tool}"\n' for tool in unknown + known)
    app.configure("".join(rules) + '[mcp.git]\ncommand = "x"')
    *misspelt, last = (await app.call(GetSettings())).warnings
    assert [each.partition("Did you mean ")[2] for each in misspelt] == ["shell?", "read?", "git__log?"]
    assert last.endswith(
        "The tools are read, write, edit, shell, grep, find, fetch, ask_user, request_restart, spawn_agent "
        "and, for MCP, server__tool."
    )
