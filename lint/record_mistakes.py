"""Tests mypy_records.py in `make check`: mypy reports each `type: ignore` here that hides no error."""

from typing import assert_type

from longwatch.core.library import Role, Skill
from longwatch.core.runs import Reason, Run, Status
from longwatch.core.workflows import Flow
from longwatch.rpc.methods.runs import StopRun
from longwatch.store.runs import RunTable


def change_a_record(run: Run, request: StopRun, changes: dict[str, object]) -> None:
    assert_type(run.but(status=Status.FAILED, resumes=3, result=None), Run)
    run.but(staus=Status.FAILED)  # type: ignore[call-arg]
    run.but(resumes="three")  # type: ignore[arg-type]
    run.but(kind="errand")  # type: ignore[arg-type]
    run.but(ended=True)  # type: ignore[call-arg]
    run.but(resumes=3, **changes)
    run.but(staus=Status.FAILED, **changes)  # type: ignore[call-arg]
    run.but(resumes="three", **changes)  # type: ignore[arg-type]
    request.but(request_id="inherited")
    request.but(method="a class variable")  # type: ignore[call-arg]


def change_either(item: Skill | Role) -> None:
    item.but(built_in=True)
    item.but(max_turns=3)  # type: ignore[call-arg]


def pass_changes_on(runs: RunTable, flow: Flow) -> None:
    runs.update("r1", resumes=3)
    runs.update("r1", resumes="three")  # type: ignore[arg-type]
    runs.move("r1", Status.FAILED, Reason.ERROR, reslut="")  # type: ignore[call-arg]
    flow.with_step("build", state="finished")  # type: ignore[arg-type]
