"""How a message names a file, as `@path`, or a server's resource or prompt: `@server:uri`, `/server:name`."""

import re
from collections.abc import Collection, Iterator
from typing import Final, NamedTuple

from longwatch.core.errors import UserError
from longwatch.core.mcp_servers import PromptArgument, ServerPrompt

_MENTION: Final = re.compile(r'(?<![^\s(])@(\w[\w.-]*):(?:"([^"\n]+)"|(\S*[^\s.,;:!?)]))')
_PATH: Final = re.compile(r'(?<![^\s(])@(?:"([^"\n\0]+)"|([^\s"\0]*[^\s.,;:!?)"\'\0]))')
_CODE: Final = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_PROMPT: Final = re.compile(r"/(\w[\w.-]*):([^\s/]\S*)(?:\s+(.*))?", re.DOTALL)
_WORD: Final = re.compile(r'\s*(?P<word>(?:(?P<name>[\w.-]+)=)?(?P<value>"[^"]*"?|\S*))')


class Mention(NamedTuple):
    server: str
    uri: str

    def __str__(self) -> str:
        bare = f"@{self.server}:{self.uri}"
        return bare if mentions_in(bare, [self.server]) == [self] else f'@{self.server}:"{self.uri}"'


class PromptUse(NamedTuple):
    """A typed `/server:name arguments`, which asks for an MCP server's prompt."""

    server: str
    name: str
    arguments: str


class PartialArgument(NamedTuple):
    """The prompt argument that is being typed at the end of a draft."""

    argument: PromptArgument
    values: dict[str, str]
    length: int
    """How many of the draft's last characters are its value."""


class _Word(NamedTuple):
    name: str
    value: str
    start: int
    end: int


def mentions_in(text: str, servers: Collection[str]) -> list[Mention]:
    """Find each `@server:uri` in a text that names one of these servers."""
    found = (Mention(server, quoted or bare) for server, quoted, bare in _MENTION.findall(text))
    return list(dict.fromkeys(mention for mention in found if mention.server in servers))


def paths_in(text: str, servers: Collection[str]) -> list[str]:
    """Find the `@words` that may be paths. Code is skipped, since there an `@` begins a decorator."""
    found = (quoted or bare for quoted, bare in _PATH.findall(_CODE.sub(" ", text)))
    return list(dict.fromkeys(word for word in found if not mentions_in(f"@{word}", servers)))


def points_outside(path: str) -> bool:
    """Whether a path is absolute or begins with `~/` or `../`."""
    return bool(re.match(r"(/|~/|\.\./|[A-Za-z]:[\\/])[\w.]", path))


def path_mention(path: str) -> str:
    """Write a path as `@path`, in quotes if it needs them."""
    return f"@{path}" if paths_in(f"@{path}", ()) == [path] else f'@"{path}"'


def parse_prompt_use(text: str) -> PromptUse | None:
    found = _PROMPT.fullmatch(text)
    return found and PromptUse(found[1], found[2], found[3] or "")


def prompt_command_name(server: str, prompt: str) -> str:
    return f"{server}:{'-'.join(prompt.split())}"


def prompt_usage(prompt: ServerPrompt) -> str:
    """Format an MCP prompt's arguments for a usage line, such as `FILE [STYLE]`."""
    words = (each.name.upper() if each.required else f"[{each.name.upper()}]" for each in prompt.arguments)
    return " ".join(words)


def prompt_arguments(use: PromptUse, prompt: ServerPrompt) -> dict[str, str]:
    """Parse a prompt's arguments, given in order or as `name=value`, in double quotes if they have spaces.

    The last takes the rest. Words after a prompt that has no arguments stay in the message.
    """
    words = _split_arguments(use.arguments.rstrip(), prompt)
    values = {word.name: word.value for word in words if word.value}
    if missing := [each.name for each in prompt.arguments if each.required and each.name not in values]:
        raise UserError(
            f"{' and '.join(missing).upper()} must be given.\n"
            f"Usage: /{use.server}:{use.name} {prompt_usage(prompt)}"
        )
    return values


def argument_being_typed(use: PromptUse, prompt: ServerPrompt) -> PartialArgument | None:
    words = [*_split_arguments(use.arguments, prompt)]
    if not words or words[-1].end < len(use.arguments):
        return None
    argument = next(each for each in prompt.arguments if each.name == words[-1].name)
    values = {word.name: word.value for word in words}
    return PartialArgument(argument, values, words[-1].end - words[-1].start)


def _split_arguments(text: str, prompt: ServerPrompt) -> Iterator[_Word]:
    """Yield each argument's name, value and span. After a final space, the next one has no value yet."""
    left, position = [argument.name for argument in prompt.arguments], 0
    while left and (found := _WORD.match(text, position)):
        named = found["name"] in left
        name, start = (found["name"], found.start("value")) if named else (left[0], found.start("word"))
        left.remove(name)
        end = found.end() if left else len(text)
        value = text[start:end]
        quoted = re.fullmatch(r'"([^"]*)(?:"\s*)?', value)
        stop = start + len(value.rstrip()) if quoted and not left else end
        yield _Word(name, quoted[1] if quoted else value, start, stop)
        if (position := end) == len(text):
            return
