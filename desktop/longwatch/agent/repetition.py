"""Detects an agent that repeats one call: warns it, and later asks the user whether to stop it."""

import time
from typing import Final

from longwatch.agent.halt import Halt
from longwatch.agent.hooks import PromptInbox
from longwatch.agent.run_log import RunLog
from longwatch.core.forms import Option
from longwatch.core.prompts import Prompt
from longwatch.core.record import new_id
from longwatch.core.runs import Reason, Status
from longwatch.core.tools import headline

_WARN_AT: Final = 3
_ASK_AT: Final = 5


async def check_for_repetition(log: RunLog, inbox: PromptInbox) -> None:
    """Warn a model that keeps repeating a call. If it goes on, ask the user, and raise Halt on a no."""
    streak = log.history.repeated
    if streak is None or streak.length < _WARN_AT:
        return
    fact = f"the same call {streak.length} times in a row, with the same result"
    if streak.length >= _ASK_AT:
        prompt = log.find_prompt(streak.call, "confirm", origin="longwatch") or Prompt(
            id=new_id(),
            run=log.run,
            chat=log.chat_id,
            kind="confirm",
            origin="longwatch",
            title=f"The agent has made {fact}. Let it go on?",
            detail=str(headline(streak.call)),
            options=(Option(value="yes", label="Go on"), Option(value="no", label="Stop the run")),
            call=streak.call.id,
            opened_at=time.time(),
        )
        if (await inbox.ask(prompt)).answer == "no":
            raise Halt(Status.STOPPED, Reason.REPEATING, "You stopped it, because it was repeating itself.")
        log.history.repeated = None
    elif not streak.warned:
        advice = "Repeating it will not help. Try another way, or ask the user."
        log.tell_model(f"Warning: you have made {fact}. {advice}")
