"""docs/rpc.md, from the declarations of the methods and notices."""

import importlib
import pkgutil

from docs.reference.markup import GENERATED, one_line, table
from docs.reference.shapes import fields, is_enum, named_within, spelled, values
from longwatch.rpc import methods as declarations
from longwatch.rpc.notices import NOTICES
from longwatch.rpc.requests import PROTOCOL, Mutation, Request, result_type

INTRODUCTION = f"""\
# RPC

{GENERATED}

The window and the command line do everything through these methods, and so can a script.
`longwatch rpc` joins its stdin and stdout to the runtime's socket, and starts the runtime if there is none.

```sh
echo '{{"jsonrpc": "2.0", "id": 1, "method": "runs.list", "params": {{"limit": 1}}}}' | longwatch rpc
```

- The wire is JSON-RPC 2.0, one message a line, up to 64 MiB each. Parameters go by name; no batches.
- This is protocol {PROTOCOL}. `hello` checks that, and lists the runtime's methods as its capabilities.
- Error -32000 is a refusal whose message is meant for the user. The other codes are JSON-RPC's own.
- A method marked ✎ also takes `request_id`, a string that you make up. Sending it again within 7 days returns
  the first result and changes nothing, also after a crash.
- A client that leaves 16 MiB of notices unread is disconnected. Connect again, and subscribe from the last
  event number that you saw.

A name with `?` may be left out of what you send. Times are seconds since 1970. Ignore the fields that this
page does not list: they are the runtime's own, and [not public](compatibility.md).
"""

# These travel with their records, but only Longwatch itself reads them.
BOOKKEEPING = {
    "AgentSession": {"token", "messages", "cost"},
    "Assignment": {"rejected", "unheeded", "turns", "since_seconds", "last_turn"},
    "Chat": {"titled", "news"},
    "FolderSandbox": {"network_decided"},
    "InputRequested": {"opaque"},
    "Letter": {"key"},
    "Prompt": {"binds", "fleeting"},
    "Reasoning": {"opaque"},
    "Run": {"news", "crashes", "resume_by"},
    "Snapshot": {"tools"},
    "Text": {"opaque"},
    "ToolCall": {"opaque", "summary_template", "display"},
    "ToolResult": {"seen"},
}


def public_fields(record):
    return {
        name: shape
        for name, shape in fields(record).items()
        if name not in BOOKKEEPING.get(record.__name__, ())
    }


def declared():
    """Every method's declaration."""
    modules = [
        importlib.import_module(each.name)
        for each in pkgutil.iter_modules(declarations.__path__, f"{declarations.__name__}.")
    ]
    shapes = {shape for module in modules for shape in vars(module).values() if isinstance(shape, type)}
    requests = [shape for shape in shapes if issubclass(shape, Request) and "method" in vars(shape)]
    return sorted(requests, key=lambda shape: shape.method)


def types():
    """The records and enums that the methods and the notices hold, by name."""
    parameters = (
        each for shape in [*declared(), *NOTICES.values()] for each in public_fields(shape).values()
    )
    return named_within([*parameters, *map(result_type, declared())], public_fields)


def page():
    methods = [
        (
            f"`{shape.method}`{' ✎' * issubclass(shape, Mutation)}",
            shape.needs,
            _fields(shape),
            spelled(result_type(shape)),
            one_line(shape.__doc__),
        )
        for shape in declared()
    ]
    notices = [(f"`{name}`", _fields(shape), one_line(shape.__doc__)) for name, shape in NOTICES.items()]
    held = [
        (name, " or ".join(values(shape)) if is_enum(shape) else _fields(shape))
        for name, shape in types().items()
    ]
    return "\n".join(
        [
            INTRODUCTION,
            "## Methods\n",
            table(["method", "[access](access.md)", "parameters", "result", "what it does"], methods),
            "## Notices\n",
            table(["notice", "parameters", "meaning"], notices),
            "## Types\n",
            table(["type", "holds"], held),
        ]
    )


def _fields(shape):
    optional = {name for name, field in shape.model_fields.items() if not field.is_required()}
    return ", ".join(
        f"`{name}{'?' * (name in optional)}` {spelled(kind)}"
        for name, kind in public_fields(shape).items()
        if name != "request_id"
    )
