"""Which of an MCP or plugin tool's arguments are paths."""

import pytest

from longwatch.tools.argument_paths import paths_in_arguments


@pytest.mark.parametrize("key", ["context", "build_context", "buildContext", "somebody", "path"])
def test_a_place_that_exists_is_a_path_under_any_key_but_one_for_text(folder, key):
    other = folder.with_name("other")
    assert paths_in_arguments({key: str(other)}, folder) == (other,)
    assert paths_in_arguments(dict.fromkeys(["text", "newText", "file_contents"], str(other)), folder) == ()


def test_the_route_of_a_web_api_is_no_file(folder):
    assert paths_in_arguments({"path": "/v1/issues", "resource": "/v1.2", "target": "/orgs/a"}, folder) == ()
    for arguments in ({"path": "/v1/a.txt"}, {"dir": "/v1"}, {"path": "/v1/../etc"}, {"a": "file:///v1"}):
        assert paths_in_arguments(arguments, folder), arguments
