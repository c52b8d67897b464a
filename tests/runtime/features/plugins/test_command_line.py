"""Parsing and completing a command's arguments."""

import json
import shlex
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.errors import UserError
from longwatch.runtime.features.plugins.command_arguments import ArgumentParser, CommandParameter
from longwatch.runtime.features.plugins.signatures import parameters_of


def ship(
    ctx,
    service: str,
    sizes: list[int] | None = None,
    *,
    ratio: Annotated[float, "How much of it"] = 1.0,
    zone: Literal["east", "far west"] = "east",
    dry_run: bool = False,
    wait=True,
    tag: list[str] = (),
    labels: dict[str, int] | None = None,
): ...


LINE = ArgumentParser("ship", [CommandParameter.of(each) for each in parameters_of(ship)])
FLAGS = {
    "ratio": st.floats(allow_nan=False, allow_infinity=False),
    "zone": st.sampled_from(["east", "far west"]),
    "dry_run": st.booleans(),
    "wait": st.booleans(),
    "tag": st.lists(st.text(), min_size=1, max_size=3),
    "labels": st.dictionaries(st.text(max_size=5), st.integers(), max_size=2),
}


def spelled(name, value, joined):
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}={value}"] if joined else [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, list):
        return [word for each in value for word in spelled(name, each, joined)]
    text = value if isinstance(value, str) else json.dumps(value)
    return [f"--{flag}={text}"] if joined or text.startswith("--") else [f"--{flag}", text]


@given(st.text(), st.lists(st.integers(), max_size=3), st.fixed_dictionaries({}, optional=FLAGS), st.data())
def test_any_values_come_back_however_they_are_spelled(service, sizes, flags, data):
    groups = [spelled(name, value, data.draw(st.booleans())) for name, value in flags.items()]
    groups, in_turn = data.draw(st.permutations(groups)), [service, *map(str, sizes)]
    if service.startswith("--"):
        groups.append(["--", *in_turn])
    else:
        groups.insert(data.draw(st.integers(0, len(groups))), in_turn)
    line = shlex.join(word for group in groups for word in group)
    assert LINE.parse(line) == {"service": service, **flags} | ({"sizes": sizes} if sizes else {})


@given(
    st.lists(
        st.sampled_from([*"'\"\\=-{ 1x\n", "--", "--tag", "--no-", "wait", "--zone ", "--labels ", "nan"])
    )
)
def test_any_line_is_parsed_or_gets_the_usage_and_can_be_completed(pieces):
    line = "".join(pieces)
    try:
        outcome = "service" in LINE.parse(line)
    except UserError as error:
        outcome = "\nUsage: /ship SERVICE" in str(error)
    length, options, _ = LINE.complete(line)
    assert outcome
    assert all(option.label.startswith(line[len(line) - length :]) for option in options)


@pytest.mark.parametrize(
    ("line", "mistake"),
    [
        ("", "SERVICE must be given."),
        ("api big", "SIZES takes a whole number, not 'big'."),
        ("api --ratio", "--ratio needs a value."),
        ("api --ratio --wait", "--ratio needs a value."),
        ("api --ratio nan", "--ratio takes a number, not 'nan'."),
        ("api --zone north", "--zone takes one of east, far west, not 'north'."),
        ("api --dryrun", "There is no flag --dryrun. Did you mean --dry-run?"),
        ("api --wait --no-wait", "--wait was given twice."),
        ("api --labels [1]", "--labels takes a JSON object in quotes, not '[1]'."),
        ("it's", "A quote is not closed."),
    ],
)
def test_a_mistake_is_named_above_the_usage(line, mistake):
    with pytest.raises(UserError) as refusal:
        LINE.parse(line)
    assert str(refusal.value).splitlines()[:2] == [
        mistake,
        "Usage: /ship SERVICE [SIZES…] [--ratio RATIO] [--zone east|far west] [--dry-run] [--no-wait] "
        "[--tag TAG…] [--labels LABELS]",
    ]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("api --d", ["--dry-run "]),
        ("api --dry-run --d", []),
        ("api --tag a --t", ["--tag "]),
        ("api --zone ", ["east ", "'far west' "]),
        ("api --zone=f", ["'far west' "]),
        ("-- --d", []),
    ],
)
def test_flags_and_choices_complete(line, values):
    assert [option.value for option in LINE.complete(line)[1]] == values
