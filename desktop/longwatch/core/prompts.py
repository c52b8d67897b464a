"""Prompts: the approvals, questions and forms that wait in the inbox for a person's answer."""

from typing import Final, Literal, assert_never

from pydantic import JsonValue, TypeAdapter, ValidationError

from longwatch.core import wording
from longwatch.core.access import Level
from longwatch.core.changes import WORKTREE
from longwatch.core.errors import UserError
from longwatch.core.forms import FormField, Option, fill_form
from longwatch.core.limits import DIALOG_BYTES
from longwatch.core.permissions import Rule
from longwatch.core.record import JsonObject, Record
from longwatch.core.sandbox import Restart, Wish
from longwatch.core.workers import SUBMIT

UNSANDBOXED: Final = "runs on this computer"
"""The caution that every command carries unless it has a graver one."""


class Question(Record):
    """Answered by an option's value, by a list of them if `many`, or in the user's own words."""

    id: str
    text: str
    options: tuple[Option, ...] = ()
    many: bool = False


class Prompt(Record):
    id: str
    run: str | None = None
    chat: str | None = None
    """Both are None when no run asks, as when a server needs a sign-in."""
    kind: Literal["approval", "question", "confirm", "form", "select", "input", "restart"]
    origin: str
    """Who asks: the name of a tool, an MCP server or a plugin, or `longwatch`."""
    from_plugin: bool = False
    """A plugin's prompt, and no other, can be dismissed with no answer."""
    needs: Level = Level.TRUSTED
    """The access level needed to answer."""
    title: str
    detail: str = ""
    """The exact command, path, address or arguments."""
    caution: str = ""
    """What deserves a second look, such as `outside the folder`."""
    sandbox_lost: bool = False
    """Whether it asks to run a command on this computer because the sandbox has stopped working."""
    diff: str | None = None
    options: tuple[Option, ...] = ()
    questions: tuple[Question, ...] = ()
    fields: tuple[FormField, ...] = ()
    """A form is answered by an object with their values, or refused by one of its options."""
    many: bool = False
    """Whether a `select` takes a list of its options' values."""
    default: str = ""
    multiline: bool = False
    secret: bool = False
    """These three are for an `input`. A secret answer goes to the asker alone, and is not kept here."""
    closes_at: float | None = None
    url: str | None = None
    """The web address that a client opens when its user answers `yes`, and at no other time."""
    sign_in: bool = False
    """Whether that address signs in to a server, which may come up at any time. `detail` is the server's."""
    call: str | None = None
    binds: str | None = None
    """A digest of what was shown. An approval holds for that alone."""
    rule: Rule | None = None
    """What the answer `always` saves."""
    wish: Wish | None = None
    """For a `restart`, whose `detail` is the asker's reason."""
    state: Literal["open", "answered", "cancelled", "expired"] = "open"
    """It has expired if whoever asked is gone."""
    fleeting: bool = False
    """Whether the asker dies with the runtime, as an MCP server of an older protocol revision does."""
    answer: JsonValue = None
    note: str = ""
    opened_at: float

    @property
    def text_to_show(self) -> str:
        """The text to show: the address that `yes` opens, or else the detail, as for a sign-in."""
        return self.url if self.url and not self.sign_in else self.detail

    @property
    def quotes_origin(self) -> bool:
        """Whether the title is the asker's own words, which must not pass for ours."""
        opens_page = bool(self.url and not self.sign_in)
        return (self.kind == "form" or self.from_plugin or opens_page) and not self.wish

    @property
    def about_worktree(self) -> bool:
        """Whether the prompt is about a chat's worktree (`select`) or files kept from one (`confirm`)."""
        return self.origin == WORKTREE and self.kind in ("select", "confirm") and not self.from_plugin

    @property
    def is_from_stuck_worker(self) -> bool:
        return self.origin == SUBMIT and self.kind == "input" and not self.from_plugin

    @property
    def is_workers_question(self) -> bool:
        """Whether a stuck worker asks in its own words, which are Markdown."""
        return self.is_from_stuck_worker and self.call is not None

    @property
    def takes_note(self) -> bool:
        """Whether a refusal can carry a note that tells the asker why."""
        return self.binds is not None or self.wish is not None

    @property
    def url_to_open(self) -> str | None:
        """The address to open after this answer, if any. Only a web address is ever opened."""
        on_the_web = self.url and self.url.lower().startswith(("http://", "https://"))
        return self.url if on_the_web and self.answer == "yes" else None

    def accepted_restart(self, now: float) -> Restart | None:
        """Return the sandbox restart that the user accepted by answering `yes`, if any."""
        if self.wish is None or self.answer != "yes":
            return None
        restart = Restart(id=self.id, folder=self.wish.folder, add=self.wish.add, asked_at=now)
        return restart.but(origin=self.origin, reason=self.detail, chat=self.chat, run=self.run)

    def with_answer(self, value: JsonValue, note: str) -> "Prompt":
        """Return the prompt closed with this answer, or raise UserError if it is invalid or late."""
        if self.state != "open":
            raise UserError(f"That answer came too late: prompt {self.id} was already {self.state}.")
        match self.kind:
            case "approval" | "confirm" | "restart":
                allowed = [option.value for option in self.options]
                if value not in allowed:
                    raise UserError(f"Prompt {self.id} takes one of: {', '.join(allowed)}.")
            case "select":
                value = self._parse_selection(value)
            case "input":
                if not isinstance(value, str) or len(value.encode(errors="replace")) > DIALOG_BYTES:
                    raise UserError(f"Prompt {self.id} takes text of up to {wording.size(DIALOG_BYTES)}.")
                if not self.multiline and "\n" in value:
                    raise UserError(f"Prompt {self.id} takes one line.")
            case "question":
                value = self._parse_question_answers(value)
            case "form":
                value = self._parse_form_values(value)
            case _:
                assert_never(self.kind)
        return self.but(state="answered", answer=value, note=note)

    def _parse_selection(self, value: JsonValue) -> JsonValue:
        """Check the answer to a `select`. Several values may come as JSON or separated by commas."""
        allowed = [option.value for option in self.options]
        chosen = value if isinstance(value, list) and self.many else [value]
        if self.many and isinstance(value, str) and value not in allowed:
            try:
                chosen = [*TypeAdapter(list[str]).validate_json(value)]
            except ValidationError:
                chosen = [word.strip() for word in value.split(",") if word.strip()]
        if not all(each in allowed for each in chosen):
            listed = wording.one_line(", ".join(allowed), 1000)
            raise UserError(f"Prompt {self.id} takes {'any' if self.many else 'one'} of: {listed}.")
        return [each for each in allowed if each in chosen] if self.many else value

    def _parse_form_values(self, value: JsonValue) -> JsonValue:
        refusals = [option.value for option in self.options]
        if value in refusals:
            return value
        adapter = TypeAdapter[JsonObject](JsonObject)
        try:
            given = adapter.validate_json(value) if isinstance(value, str) else adapter.validate_python(value)
        except ValidationError:
            shape = ", ".join(f'"{field.name}": …' for field in self.fields)
            raise UserError(
                f"Prompt {self.id} takes a JSON object, {{{shape}}}, or one of: {', '.join(refusals)}."
            ) from None
        return fill_form(self.fields, given)

    def _parse_question_answers(self, value: JsonValue) -> JsonValue:
        """Check that each question has an answer, keyed by its id or by its text."""
        shape = ", ".join(f'"{question.id}": "…"' for question in self.questions)
        wanted = f"Prompt {self.id} takes a JSON object with an answer to each question: {{{shape}}}."
        adapter = TypeAdapter(dict[str, str | list[str]])
        try:
            given = adapter.validate_json(value) if isinstance(value, str) else adapter.validate_python(value)
        except ValidationError:
            raise UserError(wanted) from None
        answers: dict[str, JsonValue] = {}
        for question in self.questions:
            answer = given.get(question.id) or given.get(question.text)
            if not answer:
                raise UserError(wanted)
            if isinstance(answer, list) and len(answer) > 1 and not question.many:
                raise UserError(f"Question {question.id} takes one answer, not {len(answer)}.")
            answers[question.id] = answer if isinstance(answer, str) else [*answer]
        return answers
