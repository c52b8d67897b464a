"""A script for each of several agents that ask one scripted model at the same time."""

import json
from collections import defaultdict, deque

from longwatch.rpc.methods.runs import ListRuns
from tests.support.scripted_model import call, fail
from tests.support.waiting import until


def spawn(role, task, **more):
    return call("spawn_agent", role=role, task=task, **more)


def submit(summary, **more):
    return call("submit_result", summary=summary, **more)


class Cast:
    """An agent is known by how its first message begins."""

    def __init__(self, model):
        self.requests = defaultdict(list)
        self._steps = defaultdict(deque)
        model.respond = self._respond

    def script(self, opening, *steps):
        self._steps[opening].extend(steps)

    async def reached(self, opening, step):
        await until(lambda: len(self.requests[opening]) >= step)

    def tools(self, opening, step=-1):
        return {
            each["function"]["name"]: each["function"]
            for each in self.requests[opening][step].get("tools", ())
        }

    def heard(self, opening, step=-1):
        """All that it was sent, as one text."""
        return "\n".join(_text(each) for each in self.requests[opening][step]["messages"])

    def _respond(self, request):
        first = _text(next(each for each in request.body["messages"] if each["role"] == "user"))
        opening = max((each for each in self._steps if first.startswith(each)), key=len, default=first)
        self.requests[opening].append(request.body)
        steps = self._steps[opening]
        return steps.popleft() if steps else fail(400, f"The script of {opening!r} has no step left.")


async def workers_of(app, parent, *, at_least=1):
    """Oldest first, once there are that many."""

    async def found():
        runs = [run for run in await app.call(ListRuns()) if run.parent == parent.id and run.assignment]
        return runs[::-1] if len(runs) >= at_least else None

    return await until(found)


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else json.dumps(content)
