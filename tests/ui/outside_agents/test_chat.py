from PySide6.QtWidgets import QLabel

from longwatch.ui.outside_agents.plan_card import PlanCard
from tests.support.scripted_agent import HEAR, ScriptedAgent, ask, tell, update
from tests.support.waiting import until
from tests.support.widgets import choose, fill, press


def plan(*statuses):
    steps = zip(("<b>Look</b>", "Mend"), statuses, strict=True)
    return update("plan", entries=[{"content": c, "status": s, "priority": "low"} for c, s in steps])


async def test_an_agent_is_set_up_from_the_welcome_page_shows_its_plan_and_is_not_steered(
    app, launch, tmp_path
):
    agent = ScriptedAgent(tmp_path)
    question = ask(toolCallId="1", kind="execute", rawInput={"command": "make"})
    steps = [
        plan("in_progress", "pending"),
        tell("Found it."),
        plan("completed", "in_progress"),
        question,
        HEAR,
    ]
    agent.script(session_prompt=steps)
    app.paths.config_file.write_text("sandbox.engine = 'none'")
    window = await launch()
    await press(window.frame, "Set up: Use an agent that you have")
    choose(window.frame, "Agent", "Any ACP agent")
    fill(window.frame, "Command", agent.command)
    await press(window.frame, "Add agent")
    await window.sees("What shall we work on?")

    window.editor.setFocus()
    window.send("go")
    await window.sees("1 of 2 done")
    await until(lambda: window.frame.composer.state.hint.startswith("Queue a message"))
    (card,) = [each for each in window.frame.findChildren(PlanCard) if each.isVisible()]
    names = [each.accessibleName() for each in card.findChildren(QLabel, "planStep")]
    assert names == ["Done: <b>Look</b>", "Under way: Mend"]
