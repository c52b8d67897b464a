"""What a draft may go on with, judged by its text up to the cursor."""

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from longwatch.core.chats import Command
from longwatch.core.mentions import as_prompt_use
from longwatch.rpc.methods.chats import Completions

# An @ after a letter is part of an address. A resource with spaces in its name is in quotes.
_MENTION: Final = re.compile(r'(?<![^\s(])@(?:[^\s"]*|\w[\w.-]*:"[^"\n]*)\Z')
_LONGEST_MENTION: Final = 2000
_MOST_OFFERS: Final = 200


class Offer(NamedTuple):
    start: int
    value: str
    """It replaces the text from `start` to the cursor."""
    title: str
    summary: str = ""


class Suggestions(NamedTuple):
    offers: Sequence[Offer] = ()
    hint: str = ""

    @classmethod
    def of(cls, answer: Completions, typed: str) -> "Suggestions":
        start = min(max(answer.start, 0), len(typed))
        # What is typed in full comes first, so that Enter sends it and does not take a longer one.
        options = sorted(answer.options, key=lambda each: each.value.strip() != typed[start:].strip())
        offers = [Offer(start, each.value, each.label, each.description) for each in options[:_MOST_OFFERS]]
        return cls(offers, answer.hint)

    def still_true(self, before: str, typed: str) -> "Suggestions":
        """What holds of the suggestions for an earlier text, so that the list does not blink at each key."""
        if not (typed.startswith(before) and re.fullmatch(r"[\w.-]*", typed[len(before) :])):
            return Suggestions()
        offers = [each for each in self.offers if typed[each.start :].lower() in each.value.lower()]
        return Suggestions(offers, self.hint)


def ends_in_mention(typed: str) -> bool:
    return bool(_MENTION.search(typed, max(len(typed) - _LONGEST_MENTION, 0)))


def in_arguments(typed: str, commands: Sequence[Command]) -> bool:
    """Whether it ends in arguments that the runtime completes: a server prompt's, or some commands'."""
    found = re.match(r"/(\S+)\s", typed)
    if found is None:
        return False
    name = found[1].lower()
    return as_prompt_use(typed) is not None or any(each.completes and each.name == name for each in commands)


def for_command(typed: str, commands: Sequence[Command]) -> Suggestions:
    if not typed.startswith("/") or "\n" in typed:
        return Suggestions()
    name, space, argument = typed[1:].lower().partition(" ")
    if not space:
        return Suggestions([_offer(each) for each in _matching(name, commands)[:_MOST_OFFERS]])
    command = next((each for each in commands if each.name == name), None)
    if command and " " in command.argument:  # There is nothing to complete, but a form to keep in sight.
        return Suggestions([Offer(len(typed), "", f"/{name} {command.argument}", command.summary)])
    choices = (each for each in (command.choices if command else ()) if each.lower().startswith(argument))
    return Suggestions([Offer(0, f"/{name} {choice}", choice) for choice in choices])


def _matching(part: str, commands: Sequence[Command]) -> list[Command]:
    """Those that start so, and then the servers' prompts that hold it anywhere."""
    server, colon, rest = part.rpartition(":")

    def rank(command: Command) -> int:
        name = command.name.lower()
        prompt = name.partition(":")[2]
        within = bool(prompt) and (name.startswith(server + colon) and rest in name)
        return [name == part, name.startswith(part), prompt.startswith(part), within, True].index(True)

    return [each for each in sorted(commands, key=rank) if rank(each) < 4]


def _offer(command: Command) -> Offer:
    value = f"/{command.name}{' ' * bool(command.argument)}"
    return Offer(0, value, f"/{command.name} {command.argument}".strip(), command.summary)
