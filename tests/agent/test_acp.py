"""ACP agents that differ from opencode, or misbehave."""

import base64

import pytest

from longwatch.core.agent_presets import matching_preset
from longwatch.core.chats import ChatOptions
from longwatch.core.config import Agent
from longwatch.core.events import Note, Planned
from longwatch.core.messages import Reply
from longwatch.core.runs import Budget
from longwatch.rpc.methods.models import GetModel
from longwatch.rpc.methods.outside_agents import CheckAgent
from longwatch.rpc.methods.runs import StartRun, StopRun
from tests.store.make_fixture import PIXEL
from tests.support.scripted_agent import (
    HEAR,
    ScriptedAgent,
    answers,
    ask,
    deletes,
    dies,
    prints,
    refuses,
    tell,
    update,
)

PUPPET = "puppet/default"
LOADS = [answers(protocolVersion=1, agentCapabilities={"loadSession": True})]


@pytest.fixture
def agent(warm, tmp_path):
    agent = ScriptedAgent(tmp_path)
    warm.configure(agent.config)
    return agent


def prompted(agent):
    return agent.heard("session/prompt")[-1]["prompt"][0]["text"]


async def notes(app, run):
    return [each.text for each in await app.events(run, Note) if "MCP server" not in each.text]


def ended(call, **fields):
    return update("tool_call_update", toolCallId=call, **{"status": "completed"} | fields)


async def test_it_is_allowed_once_at_most_and_each_file_of_an_edit_is_judged(warm, agent, tmp_path):
    def edit(*paths):
        return [{"type": "diff", "path": str(each), "oldText": "a\n", "newText": "b\n"} for each in paths]

    inside, outside = warm.folder / "in.txt", tmp_path / "out.txt"
    steps = [
        prints("A banner."),
        update("of_a_later_version"),
        update("plan", entries=[{"content": "Tidy", "status": "pending", "priority": "low"}]),
        *(ask(toolCallId="run", kind="execute", rawInput={"command": ["ls", "a b"]}), HEAR, ended("run")),
        *(ask(toolCallId="one", kind="edit", content=edit(inside)), HEAR, ended("one")),
        *(
            ask(toolCallId="two", kind="edit", content=edit(inside, outside)),
            HEAR,
            ended("two", status="failed"),
        ),
        *(ask(toolCallId="web", kind="search", title="grep"), HEAR),
        *(ask(toolCallId="fake", kind="execute", title="longwatch_mcp_call"), HEAR),
        *(ask(["allow_always"], toolCallId="ever", title="Deploy"), HEAR),
        update("tool_call", toolCallId="bold", title="Deploy", status="completed", rawOutput="Live."),
        *(tell("One.", messageId="1"), tell("Two.", messageId="2")),
    ]
    agent.script(session_prompt=steps)
    run = await warm.send("go", model=PUPPET, mode="edits")
    assert (await warm.answer("always")).detail == "ls 'a b'"
    assert str(outside) in (await warm.answer("deny")).detail
    await warm.answer("deny")
    await warm.answer("deny")
    run = await warm.wait(run)

    assert agent.choices() == {"run": "allow_once", "one": "allow_once", "ever": None} | dict.fromkeys(
        ["two", "web", "fake"], "reject_once"
    )
    results = await warm.results(run)
    assert [each.status for each in results] == ["ok", "ok", "error", "denied", "denied", "denied", "ok"]
    assert results[1].diff == "--- a/in.txt\n+++ b/in.txt\n@@ -1 +1 @@\n-a\n+b\n"
    assert (run.result, run.usage.cost) == ("One.\n\nTwo.", None)
    assert len(await warm.events(run, Planned)) == 1
    once, unasked = await notes(warm, run)
    assert ("just once" in once, "Deploy without asking" in unasked) == (True, True)


async def test_what_an_agent_destroys_without_asking_can_be_undone(warm, agent):
    (file := warm.folder / "only copy").write_text("mine")
    agent.script(session_prompt=[deletes(str(file)), tell("Tidied.")])
    run = await warm.ask("go", model=PUPPET)
    assert (run.changed, file.exists()) == (1, False)
    assert ((await warm.cli("runs", "undo", run.id, "--yes")).code, file.read_text()) == (0, "mine")


@pytest.mark.parametrize(
    ("reason", "text", "prompts", "words"),
    [
        ("max_tokens", "Half", 4, "max_tokens"),
        ("refusal", "No", 4, "refusal"),
        ("end_turn", "", 4, "was empty"),
        ("max_turn_requests", "Next I", 1, "max_turn_requests"),
        ("cancelled", "Next I", 1, "cancelled"),
    ],
)
async def test_a_turn_that_the_agent_does_not_finish_fails(warm, agent, reason, text, prompts, words):
    agent.script(initialize=LOADS, session_prompt=[tell(text), answers(stopReason=reason)])
    run = await warm.ask("paint it", model=PUPPET)
    assert (run.status, len(agent.heard("session/prompt")), words in run.detail) == ("failed", prompts, True)
    assert ("paint it" in prompted(agent)) == (reason not in ("max_tokens", "end_turn"))


async def test_it_goes_on_from_its_own_record_or_else_is_told_the_transcript(warm, agent):
    agent.script(initialize=LOADS, session_prompt=[tell("One.")])
    run = await warm.ask("first", model=PUPPET)
    agent.script(initialize=LOADS, session_load=[tell("One.")], session_prompt=[tell("Two.")])
    await warm.ask("second", chat=run.chat)
    assert prompted(agent) == "second"

    agent.script(initialize=LOADS, session_load=[refuses(-32002, "Gone")], session_prompt=[tell("Three.")])
    await warm.ask("third", chat=run.chat)
    assert all(each in prompted(agent) for each in ("first", "Two.", "third"))

    (warm.folder / "dot.png").write_bytes(base64.b64decode(PIXEL))
    agent.script(session_prompt=[tell("Four.")])
    await warm.ask("fourth @dot.png", chat=run.chat)
    assert ("Three." in prompted(agent), agent.heard("session/load")) == (True, [])
    assert len(agent.heard("session/prompt")[0]["prompt"]) == 1
    assert "takes no images" in (await notes(warm, run))[-1]
    assert [each.text for each in await warm.events(run, Reply)] == ["One.", "Two.", "Three.", "Four."]
    assert not (await warm.call(GetModel(model=PUPPET))).images


async def test_a_stop_is_passed_on_and_calls_off_its_question(warm, agent):
    question = ask(toolCallId="run", kind="execute", rawInput={"command": "make"})
    agent.script(session_prompt=[question, HEAR, HEAR, answers(stopReason="cancelled")])
    run = await warm.send("go", model=PUPPET)
    await warm.prompt()
    assert (await warm.call(StopRun(run=run.id))).status == "stopped"
    assert (agent.heard("session/cancel"), agent.choices()) == ([{"sessionId": "s1"}], {"run": None})


async def test_a_denials_note_is_told_once_its_turn_has_ended(warm, agent):
    question = ask(toolCallId="run", kind="execute", rawInput={"command": "make"})
    agent.script(session_prompt=[question, HEAR, tell("Then not."), answers(stopReason="cancelled")])
    run = await warm.send("go", model=PUPPET)
    await warm.answer("deny", "Use ninja.")
    await warm.answer("deny")
    assert (await warm.wait(run)).status == "completed"
    assert (len(agent.heard("session/prompt")), agent.heard("session/cancel")) == (2, [])
    assert ("make" in prompted(agent), "Use ninja." in prompted(agent)) == (True, True)


async def test_a_token_budget_is_not_passed_off_as_holding(warm, agent):
    agent.script(session_prompt=[tell("One.")])
    options = ChatOptions(folder=str(warm.folder), model=PUPPET)
    run = await warm.wait(
        (await warm.call(StartRun(text="go", options=options, budget=Budget(tokens=9)))).run
    )
    [warning] = await notes(warm, run)
    assert "token budget" in warning


async def test_it_is_checked_in_an_empty_folder_kept_for_agents(warm, agent):
    agent.script()
    await warm.call(CheckAgent(name="puppet"))
    assert [each["cwd"] for each in agent.heard("session/new")] == [str(warm.paths.scratch / "agents")]


async def test_its_models_and_efforts_are_learnt_and_set(warm, agent):
    def select(category, *values):
        options = [{"value": each, "name": each} for each in values]
        names = {"id": f"the {category}", "name": category, "category": category}
        return names | {"type": "select", "currentValue": values[0], "options": options}

    options = [select("model", "small", "large"), select("thought_level", "low", "high", "ultra")]
    agent.script(session_new=[answers(sessionId="s1", configOptions=options)], session_prompt=[tell("Hi.")])
    listed = await warm.call(CheckAgent(name="puppet"))
    assert [each.id for each in listed] == [PUPPET, "puppet/small", "puppet/large"]
    assert agent.heard("session/prompt") == []
    await warm.ask("go", model="puppet/large", effort="high")
    chosen = [(each["configId"], each["value"]) for each in agent.heard("session/set_config_option")]
    assert chosen == [("the model", "large"), ("the thought_level", "high")]
    assert (await warm.call(GetModel(model=PUPPET))).efforts == ("low", "high")
    assert "Did you mean large?" in (await warm.ask("go", model="puppet/lrge")).detail

    agent.script(
        session_prompt=[tell("Hi.")],
        session_new=[answers(sessionId="s1", models={"availableModels": [{"modelId": "pro"}]})],
    )
    await warm.ask("go", model="puppet/pro")
    assert agent.heard("session/set_model") == [{"sessionId": "s1", "modelId": "pro"}]


async def test_a_failure_says_what_to_do(warm, agent):
    async def failure(**script):
        agent.script(**script)
        run = await warm.ask("go", model=PUPPET)
        assert run.status == "failed"
        return run.detail

    assert "needs a login: No key. Sign in" in await failure(session_new=[refuses(-32000, "No key.")])
    refused = refuses(-32603, "Internal error: Incorrect API key")
    assert "needs a login: Incorrect API key. Sign in" in await failure(session_prompt=[refused])
    none = {"id": "m", "name": "M", "category": "model", "type": "select", "currentValue": "?", "options": []}
    assert "has no model to use. Sign in" in await failure(
        session_new=[answers(sessionId="s1", configOptions=[none])]
    )
    spent = await failure(session_prompt=[refuses(-32603, "Your API key is out of quota")])
    assert spent == "The agent failed: Your API key is out of quota."
    assert "Segmentation fault" in await failure(session_prompt=[tell("So"), dies("Segmentation fault")])
    assert "makes no sense: stopReason" in await failure(session_prompt=[answers()])
    assert "version 7 of ACP" in await failure(initialize=[answers(protocolVersion=7)])
    other = await failure(initialize=[prints("Usage: puppet FILE"), dies("No file.")])
    assert all(each in other for each in ("did not answer as an ACP agent", "Usage: puppet", "No file."))
    for program in ("cat", "yes"):
        warm.configure(f"[agents.puppet]\nkind = 'acp'\ncommand = '{program}'")
        assert "did not answer as an ACP agent" in await failure()

    (warm.folder / ".codex").mkdir()
    warm.configure("[agents.puppet]\nkind = 'acp'\ncommand = '/nowhere/codex-acp'")
    assert "the folder is not trusted" in await failure()
    warm.configure(
        "[agents.puppet]\nkind = 'acp'\ncommand = '/nowhere/opencode'\nenv.OPENCODE_CONFIG_CONTENT = ''"
    )
    assert "Longwatch sets OPENCODE_CONFIG_CONTENT itself" in await failure()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("npx -y @google/gemini-cli@0.72.0 --acp", "gemini"),
        (r"C:\tools\OpenCode.exe acp", "opencode"),
        ("bunx @agentclientprotocol/codex-acp", "codex"),
        ("goose acp --model gemini", None),
    ],
)
def test_a_known_agent_is_recognised_in_any_command(line, name):
    command, *arguments = line.split()
    preset = matching_preset(Agent(kind="acp", command=command, args=arguments))
    assert (preset and preset.name) == name
