"""Changing a record is checked at run time. lint/record_mistakes.py tests the check in mypy."""

import pytest

from longwatch.core.config import McpServer
from longwatch.core.runs import Budget, Run, Status

RUN = Run(id="r1", chat="c1", title="Tidy up", started_at=1.0)


@pytest.mark.parametrize(
    "changes",
    [
        {"status": Status.FAILED, "resumes": 3},
        {"kind": "loop", "outcome": "done"},
        {"outcome": None, "ended_at": 2},
        {"tools": ("read",), "budget": Budget(tokens=5)},
        {"data": {"any": ["JSON"]}},
    ],
)
def test_a_copy_has_the_changes_and_the_original_does_not(changes):
    before = dict(RUN)
    assert dict(RUN.but(**changes)) == before | changes
    assert dict(RUN) == before


@pytest.mark.parametrize("name", ["staus", "ended", "model_config"])
def test_a_name_that_is_no_field_is_refused(name):
    with pytest.raises(TypeError, match=f"Run has no field {name}"):
        RUN.but(**{name: "failed"})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("resumes", "three"),
        ("status", "failed"),
        ("kind", "errand"),
        ("title", None),
        ("tools", ["read"]),
        ("budget", {"tokens": 5}),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(name, value):
    with pytest.raises(TypeError, match=f"Run.{name} cannot be"):
        RUN.but(**{name: value})


def test_the_refusal_does_not_quote_the_value():
    with pytest.raises(TypeError) as refusal:
        McpServer(command="serve").but(url=b"a secret")
    assert "secret" not in str(refusal.value)
