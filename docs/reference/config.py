"""docs/config.md, from the shape of config.toml."""

import json
from types import NoneType
from typing import get_args, get_origin

from docs.reference.markup import GENERATED, table
from docs.reference.shapes import alternatives, fields, is_enum, is_record, members, notes, values
from longwatch.core.config import Config

INTRODUCTION = f"""\
# Config

{GENERATED}

Settings writes `config.toml` for you, keeping your comments, its encoding and its line ends. A hand edit
holds from the next use. A file that has become empty or missing, as it may while an editor saves, counts
only after 5 s and once no run is working. One that has lost all its providers, or the default model's,
also waits for the runs. [Where things are](command-line.md#where-things-are) has its place.

```toml
model = "work/qwen3"

[providers.work]
api = "openai"
base_url = "http://127.0.0.1:8080/v1"

[permissions]
mode = "ask"
```

A broken file is reported with its line and cause and is never overwritten. Until it is mended no turn
starts, and live ones go on with the last good version. An unknown key gets a warning with the nearest name.
It is an error only where ignoring it would widen or drop a permission rule, or send your chats to the API's
maker in place of your `base_url`.
"""

EXPLAINED_IN = {
    "providers": "[Models](models.md)",
    "local": "[Models](models.md)",
    "agents": "[Outside agents](outside-agents.md)",
    "mcp": "[MCP servers](mcp.md)",
    "permissions": "[Tools and permissions](tools.md)",
    "runs": "[Runs](runs.md)",
    "sandbox": "[Sandbox and security](sandbox.md)",
    "changes": "[Changes](changes.md)",
}


def entries(record=Config, path=()):
    """Each key that holds a value: its table, its name and the record that declares it."""
    for name, shape in fields(record).items():
        inner = [part for part in get_args(shape) if is_record(part)]
        if is_record(shape):
            yield from entries(shape, (*path, name))
        elif inner:
            yield from entries(*inner, (*path, name, "NAME" if get_origin(shape) is dict else "[]"))
        else:
            yield path, name, record


def kinds(shape):
    return [
        words
        for member in members(shape)
        if member is not NoneType
        for words in (values(member) if is_enum(member) else alternatives(member))
    ]


def page():
    tables = {}
    for path, name, record in entries():
        field = record.model_fields[name]
        row = f"`{name}`", " or ".join(kinds(field.annotation)), _default(field), notes(record)[name]
        tables.setdefault(path, []).append(row)
    parts = [INTRODUCTION]
    for path, rows in tables.items():
        parts += [_heading(path), table(["key", "takes", "default", "meaning"], rows)]
    return "\n".join(parts)


def _heading(path):
    if not path:
        return "## At the top\n"
    name = f"[[{'.'.join(path[:-1])}]]" if path[-1] == "[]" else f"[{'.'.join(path)}]"
    return f"## `{name}`\n\nSee {EXPLAINED_IN[path[0]]}.\n"


def _default(field):
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
