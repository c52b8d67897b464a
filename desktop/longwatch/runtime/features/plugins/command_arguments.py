"""Parses and completes a slash command's arguments by its function's signature."""

import math
import re
import shlex
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal, Union, get_args, get_origin

from pydantic_core import from_json

from longwatch.core import wording
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.forms import Option
from longwatch.runtime.features.plugins.signatures import Parameter

_TRUE_WORDS: Final = ("true", "yes", "on", "1")
_TRUTHS: Final = dict.fromkeys(_TRUE_WORDS, True) | dict.fromkeys(("false", "no", "off", "0"), False)
_WANTED: Final = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a JSON object in quotes",
}


class _Mistake(Exception):
    pass


@dataclass(frozen=True)
class CommandParameter:
    parameter: Parameter
    kind: type
    choices: tuple[Any, ...]
    many: bool

    @classmethod
    def of(cls, parameter: Parameter) -> "CommandParameter":
        """Describe a function's parameter. Raises TypeError for a type that cannot be typed in."""
        hint = parameter.annotation
        if get_origin(hint) in (Union, types.UnionType):
            others = [each for each in get_args(hint) if each is not type(None)]
            hint = others[0] if len(others) == 1 else hint
        if many := (get_origin(hint) or hint) is list:
            hint = next(iter(get_args(hint)), str)
        if get_origin(hint) is Literal:
            return cls(parameter, str, get_args(hint), many)
        if (kind := get_origin(hint) or hint) not in _WANTED:
            raise TypeError(parameter.name)
        return cls(parameter, kind, (), many)

    @property
    def flag(self) -> str:
        return "--" + self.parameter.name.strip("_").replace("_", "-")

    @property
    def is_switch(self) -> bool:
        return self.kind is bool and not self.many

    @property
    def is_positional(self) -> bool:
        return self.parameter.positional and not self.is_switch

    @property
    def name(self) -> str:
        return self.parameter.name.upper() if self.is_positional else self.flag

    @property
    def usage(self) -> str:
        value = "|".join(map(str, self.choices)) or self.parameter.name.upper()
        if self.is_switch:
            text = f"--no-{self.flag[2:]}" if self.parameter.default is True else self.flag
        else:
            text = (value if self.is_positional else f"{self.flag} {value}") + "…" * self.many
        return text if self.parameter.required else f"[{text}]"

    def parse(self, word: str) -> Any:
        try:
            if self.choices:
                return {str(choice): choice for choice in self.choices}[word]
            if self.kind is bool:
                return _TRUTHS[word.lower()]
            value = from_json(word, allow_inf_nan=False) if self.kind is dict else self.kind(word)
            if isinstance(value, self.kind) and (not isinstance(value, float) or math.isfinite(value)):
                return value
        except (KeyError, ValueError):
            pass
        wanted = f"one of {', '.join(map(str, self.choices))}" if self.choices else _WANTED[self.kind]
        raise _Mistake(f"{self.name} takes {wanted}, not {wording.one_line(word, 60)!r}.")


@dataclass
class _SortedWords:
    named: list[tuple[CommandParameter, str]] = field(default_factory=list)
    positional: list[str] = field(default_factory=list)
    awaited: CommandParameter | None = None
    """The flag that still lacks its value."""
    flags_ended: bool = False


class ArgumentParser:
    def __init__(self, command: str, slots: Sequence[CommandParameter]) -> None:
        self._command = command
        self._slots = slots
        self._flags = {slot.flag: slot for slot in slots}
        self.usage = " ".join(slot.usage for slot in sorted(slots, key=lambda slot: not slot.is_positional))

    def parse(self, text: str) -> dict[str, Any]:
        try:
            reading = self._classify_words(_split_words(text))
            if reading.awaited:
                raise _Mistake(f"{reading.awaited.flag} needs a value.")
            values: dict[str, Any] = {}
            for slot, word in self._pair_with_parameters(reading):
                name = slot.parameter.name
                if name in values and not slot.many:
                    raise _Mistake(f"{slot.name} was given twice.")
                values[name] = [*values.get(name, ()), slot.parse(word)] if slot.many else slot.parse(word)
            required = (slot for slot in self._slots if slot.parameter.required)
            if missing := [slot.name for slot in required if slot.parameter.name not in values]:
                raise _Mistake(f"{' and '.join(missing)} must be given.")
        except _Mistake as mistake:
            raise UserError(f"{mistake}\n{self.help()}") from None
        return values

    def wants_help(self, text: str) -> bool:
        return text == "--help" and text not in self._flags

    def help(self) -> str:
        rows = [(f"  {slot.name}", slot.parameter.help) for slot in self._slots if slot.parameter.help]
        return f"Usage: /{self._command} {self.usage}\n{wording.columns(rows)}".rstrip()

    def complete(self, text: str) -> tuple[int, list[Option], str]:
        """Return how many of the text's last characters an option replaces, the options, and a hint."""
        typed = re.split(r"\s", text)[-1]
        try:
            reading = self._classify_words(_split_words(text[: len(text) - len(typed)]))
            placed = [slot for slot, _ in self._pair_with_parameters(reading)]
        except _Mistake:
            return 0, [], self.usage
        flag, equals, value = typed.partition("=")
        unfilled = self._positional_parameters(reading)[len(reading.positional) :]
        slot = reading.awaited or next(iter(unfilled), None)
        if equals and flag in self._flags and not reading.awaited:
            slot, typed = self._flags[flag], value
        choices = slot.choices if slot else ()
        options = [Option(value=f"{shlex.quote(str(each))} ", label=str(each)) for each in choices]
        if not (reading.awaited or reading.flags_ended or equals) and typed.startswith("-"):
            flags = (each for each in self._slots if not each.is_positional)
            for each in (flag for flag in flags if flag.many or flag not in placed):
                spelled = each.usage.strip("[]").split()[0]
                options.append(Option(value=f"{spelled} ", label=spelled, description=each.parameter.help))
            slot = None
        hint = f"{slot.name}: {slot.parameter.help}" if slot and slot.parameter.help else self.usage
        return len(typed), [each for each in options if each.label.startswith(typed)], hint

    def _classify_words(self, words: list[str]) -> _SortedWords:
        reading = _SortedWords()
        for word in words:
            if reading.awaited and not word.startswith("--"):
                reading.named.append((reading.awaited, word))
                reading.awaited = None
            elif reading.awaited:
                break
            elif reading.flags_ended or not word.startswith("--"):
                reading.positional.append(word)
            elif word == "--":
                reading.flags_ended = True
            else:
                self._read_flag(word, reading)
        return reading

    def _read_flag(self, word: str, reading: _SortedWords) -> None:
        flag, equals, value = word.partition("=")
        flag = flag.replace("_", "-")
        negated = self._flags.get(f"--{flag.removeprefix('--no-')}")
        if slot := self._flags.get(flag):
            if equals or slot.is_switch:
                reading.named.append((slot, value if equals else "true"))
            else:
                reading.awaited = slot
        elif negated and negated.is_switch and not equals:
            reading.named.append((negated, "false"))
        else:
            raise _Mistake(f"There is no flag {wording.one_line(flag, 60)}.{did_you_mean(flag, self._flags)}")

    def _positional_parameters(self, reading: _SortedWords) -> list[CommandParameter]:
        """Return the parameter for each word with no flag. A list takes all that are left."""
        named, slots = [slot for slot, _ in reading.named], []
        for slot in self._slots:
            if slot.is_positional and (slot.many or slot not in named):
                slots += [slot] * (len(reading.positional) + 1 if slot.many else 1)
        return slots

    def _pair_with_parameters(self, reading: _SortedWords) -> Iterator[tuple[CommandParameter, str]]:
        slots = self._positional_parameters(reading)
        if extra := reading.positional[len(slots) :]:
            raise _Mistake(
                f"{wording.one_line(extra[0], 60)!r} is one word too many. Put quotes round text with spaces."
            )
        yield from zip(slots, reading.positional, strict=False)
        yield from reading.named


def _split_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        cause = "A quote is not closed." if "quotation" in str(error) else "It ends in a lone backslash."
        raise _Mistake(cause) from None
