"""What each kind of file must say."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from longwatch.core import tool_lists, wording
from longwatch.core.chats import as_command
from longwatch.core.errors import UserError, did_you_mean
from longwatch.core.library import Role, Skill, Template
from longwatch.core.limits import DESCRIPTION_CHARACTERS, ITEM_NAME_CHARACTERS
from longwatch.core.record import explain
from longwatch.library.filling import places_in
from longwatch.library.front_matter import Document, parse

NO_ROLE: Final = "none"

_ROLE_KEYS: Final = (
    "name",
    "description",
    "model",
    "fallback-models",
    "effort",
    "tools",
    "terseness",
    "contract",
    "max-turns",
    "maxturns",
    "max-minutes",
)
"""`maxturns` is how other apps' agent files say it."""


def skill(path: Path, text: str) -> Skill:
    document = parse(text)
    if not document.body:
        raise UserError("It has no instructions after its front matter.")
    name = item_name(document.text("name").partition(" #")[0] or path.parent.name)
    return Skill(name=name, description=_description(document), path=str(path), text=document.body)


def template(path: Path, text: str, *, taken: Collection[str]) -> Template:
    document = parse(text)
    if not document.body:
        raise UserError("It has no text to send.")
    if as_command(f"/{(name := item_name(path.stem))}") is None:
        raise UserError(f"/{name} cannot be a command. Use a letter, then letters, digits and hyphens.")
    if name in taken:
        raise UserError(f"There is a command /{name} already. Rename the file.")
    takes_some = places_in(document.body)
    return Template(
        name=name,
        description=_description(document),
        argument=wording.one_line(document.text("argument-hint"), 100) or ("[TEXT]" if takes_some else ""),
        argument_is_inferred=bool(takes_some) and not document.text("argument-hint"),
        path=str(path),
        text=document.body,
    )


def role(path: Path, text: str) -> Role:
    document = parse(text)
    if (name := item_name(path.stem)) == NO_ROLE:
        raise UserError(f"The name {NO_ROLE} stands for having no role. Rename the file.")
    if not (document.body or document.fields):
        raise UserError("It is empty.")
    for key in document.fields:
        # Other apps' keys do no harm, but a slip in one of ours would give the role more than was meant.
        if key not in _ROLE_KEYS and ("tool" in key or get_close_matches(key, _ROLE_KEYS, cutoff=0.75)):
            raise UserError(f"A role has no key {key}.{did_you_mean(key, _ROLE_KEYS)}")
    said = {key: " ".join(document.words(key)) for key in _ROLE_KEYS}
    given = {
        "name": name,
        "description": _description(document),
        "path": str(path),
        "text": document.body,
        "model": None if said["model"] in ("", "inherit") else said["model"],
        "fallback_models": tuple(dict.fromkeys(document.words("fallback-models"))),
        "effort": said["effort"].lower() or None,
        "tools": _tools(document),
        "terseness": said["terseness"].lower() or "full",
        "contract": document.text("contract"),
        "max_turns": said["max-turns"] or said["maxturns"] or None,
        "max_minutes": said["max-minutes"] or None,
    }
    try:
        return Role.model_validate(given)
    except ValidationError as error:
        raise UserError(f"{explain(error)}.") from None


def _tools(document: Document) -> tuple[str, ...] | None:
    if "tools" not in document.fields:
        return None
    if not (words := document.words("tools")) and "[" not in document.fields["tools"]:
        raise UserError("`tools` is empty. Write `tools: none` or `tools: all`.")
    ours = (*tool_lists.TOOLS, *tool_lists.GROUPS, "skill")
    return tuple(word.lower() if word.lower() in ours else word for word in words)


def item_name(written: str) -> str:
    name = "-".join(written.lower().split())
    if not re.fullmatch(r"\w[\w.:-]*", name) or len(name) > ITEM_NAME_CHARACTERS:
        raise UserError(
            f"The name {wording.one_line(written, 80)!r} should be at most {ITEM_NAME_CHARACTERS} "
            "letters, digits and hyphens."
        )
    return name


def _description(document: Document) -> str:
    """Failing its own, the first paragraph that is more than a heading."""
    if given := document.text("description"):
        return wording.one_line(given, DESCRIPTION_CHARACTERS)
    prose = re.sub(r"(?m)^#+ .*", "", document.body).strip() or document.body.lstrip("# ")
    return wording.one_line(prose.partition("\n\n")[0], 200)
