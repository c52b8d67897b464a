from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

PINS = Path(__file__).parents[1] / "packaging" / "constraints.txt"


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
def test_the_pins_can_be_installed_on_the_first_release_of_each_python(python):
    """As far as the installed versions tell. Debian 12 stays on 3.11.2."""
    pins = [Requirement(line) for line in PINS.read_text().splitlines() if line and line[0] != "#"]
    there = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    wanted = {
        canonicalize_name(pin.name): pin.specifier
        for pin in pins
        if not pin.marker or pin.marker.evaluate(there)
    }
    runs_there = {
        name: python in SpecifierSet(each.metadata.get("Requires-Python", ""))
        for each in distributions()
        if (name := canonicalize_name(each.name)) in wanted and each.version in wanted[name]
    }

    assert "pydantic" in runs_there
    assert [name for name, runs in runs_there.items() if not runs] == []
