"""The methods for crews of workers and for workflows. A worker is controlled like any other run."""

from longwatch.core.access import Level
from longwatch.core.crews import Crew
from longwatch.rpc.methods.chats import Sent
from longwatch.rpc.requests import Mutation, Request


class GetCrew(Request[Crew]):
    """Get the crew that a run leads or works in: its workers, their messages and its health."""

    method = "runs.crew"
    needs = Level.MEMBER
    run: str


class RetryStep(Mutation[Sent]):
    """Do a workflow's failed step again, or each one if none is named. Steps that are done stay done.

    A workflow that has ended goes on as a new run in its chat.
    """

    method = "runs.retry_step"
    needs = Level.MEMBER
    run: str
    step: str | None = None
