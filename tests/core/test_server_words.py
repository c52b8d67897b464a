"""The names, mentions and errors of MCP servers, as text."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.errors import UserError
from longwatch.core.mcp_servers import PromptArgument, ServerPrompt, direct_name
from longwatch.core.mentions import PromptUse, argument_being_typed, prompt_arguments
from longwatch.core.messages import ToolCall
from longwatch.core.redaction import redact_error
from longwatch.core.tools import call_fingerprint

PROMPT = ServerPrompt(name="p", arguments=[PromptArgument(name=name, required=name == "a") for name in "abc"])


@given(st.text(min_size=1), st.lists(st.text(max_size=90), min_size=2, max_size=2, unique=True))
def test_direct_names_suit_every_provider_and_stay_apart(server, tools):
    names = {direct_name(server, tool) for tool in tools}
    assert len(names) == 2
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in names)


def test_a_call_is_the_same_however_its_tool_is_named():
    ways = [
        (direct_name("my.pot", "pour.out"), '{"cups": 2}'),
        ("mcp_call", '{"server": "my.pot", "tool": "pour.out", "args": {"cups":2}}'),
        ("mcp_call", '{"server": "my.pot", "tool": "my.pot__pour.out", "arguments": "{\\"cups\\": 2}"}'),
    ]
    assert (
        len({call_fingerprint(ToolCall(id="1", name=name, arguments=arguments)) for name, arguments in ways})
        == 1
    )


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1", {"a": "1"}),
        ('"x y" it\'s the "whole" rest ', {"a": "x y", "b": "it's", "c": 'the "whole" rest'}),
        ('c="3 4" x=1', {"a": "x=1", "c": "3 4"}),
        ('1 "" C:\\temp', {"a": "1", "c": "C:\\temp"}),
    ],
)
def test_a_prompt_takes_its_arguments_in_turn_or_by_name(text, values):
    assert prompt_arguments(PromptUse("s", "p", text), PROMPT) == values


@given(st.text('abc= "\n'))
def test_any_draft_of_arguments_is_read_or_refused(text):
    use = PromptUse("s", "p", text)
    typing = argument_being_typed(use, PROMPT)
    assert typing is None or typing.values[typing.argument.name] in text[len(text) - typing.length :]
    try:
        assert prompt_arguments(use, PROMPT)["a"]
    except UserError as error:
        assert "A must be given" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("error", "told"),
    [
        ("open '/Users/ada/My Files/a.txt' failed", "open '[local path]/a.txt' failed"),
        (r"at C:\Users\ada\app\index.js:3", "at [local path]/index.js:3"),
        (
            "at file:///home/ada/x/y.js, ~/.ssh/id, /home/ada",
            "at file://[local path]/y.js, [local path], [local path]",
        ),
        ("/home/known/a is fine. GET /v1/users/1 https://example.com/home/a/b", None),
        ("postgres://ada:pw@db/x?api_key=abc&b=1", "postgres://[hidden]@db/x?api_key=[hidden]&b=1"),
        (
            'Bearer abc123abc123 {"token": "abc"} ghp_abcdefghijklmnopqrst',
            'Bearer [hidden] {"token": "[hidden]"} [hidden]',
        ),
        ("Invalid token: expired. Basic authentication failed", None),
    ],
)
def test_an_error_loses_its_secrets_and_unknown_paths(error, told):
    assert redact_error(error, lambda path: path.startswith("/home/known"), 500) == (told or error)
