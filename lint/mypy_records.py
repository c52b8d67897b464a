"""A mypy plugin that checks the keywords of `Record.but` against the record's fields.

It applies to each method or function of Longwatch that declares `**changes: FieldValue[SomeRecord]`.
mypy asks no plugin about a method called on a type variable, so only the run-time check covers that.
"""

from collections.abc import Callable

from mypy import errorcodes
from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import ARG_NAMED_OPT, ARG_STAR2, CallExpr, Var
from mypy.plugin import FunctionSigContext, MethodSigContext, Plugin
from mypy.types import CallableType, Instance, Type, TypeAliasType, get_proper_type

Context = FunctionSigContext | MethodSigContext

_MARKER = "longwatch.core.record.FieldValue"


class RecordPlugin(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[Context], CallableType] | None:
        # Only one plugin's hook is used for a name, so leave other libraries to mypy's own.
        return (
            _with_field_keywords if fullname.startswith("longwatch.") or fullname.endswith(".but") else None
        )

    get_function_signature_hook = get_method_signature_hook


def _with_field_keywords(context: Context) -> CallableType:
    """Replace `**changes` in a signature by an optional keyword for each field."""
    signature, call = context.default_signature, context.context
    record = _changed_record(signature)
    if record is None or not isinstance(call, CallExpr):
        return signature
    own = [*zip(signature.arg_names, signature.arg_kinds, signature.arg_types, strict=True)]
    changes = own.pop()
    fields = {
        name: kind for name, kind in _field_types(record).items() if name not in signature.arg_names[:-1]
    }
    rest = []
    if ARG_STAR2 in call.arg_kinds:
        # mypy would match a `**mapping` with every field. Its keys are left to the check at run time.
        for name in {*call.arg_names} - {None, *fields, *signature.arg_names[:-1]}:
            context.api.fail(f'"{record.type.name}" has no field "{name}"', call, code=errorcodes.CALL_ARG)
        fields, rest = {name: kind for name, kind in fields.items() if name in call.arg_names}, [changes]
    keywords = [(name, ARG_NAMED_OPT, kind) for name, kind in fields.items()]
    names, kinds, types = (
        zip(*own, *keywords, *rest, strict=True) if own or keywords or rest else ((), (), ())
    )
    return signature.copy_modified(arg_names=[*names], arg_kinds=[*kinds], arg_types=[*types])


def _changed_record(signature: CallableType) -> Instance | None:
    """Return the `X` of `**changes: FieldValue[X]`, if the signature ends in that."""
    marker = signature.arg_types[-1] if signature.is_kw_arg else None
    if not (isinstance(marker, TypeAliasType) and marker.alias and marker.alias.fullname == _MARKER):
        return None
    record = get_proper_type(marker.args[0])
    return record if isinstance(record, Instance) else None


def _field_types(record: Instance) -> dict[str, Type]:
    """Return the type of each field. mypy knows them because pydantic declares its models as dataclasses."""
    types = {}
    for base in reversed(record.type.mro):
        for attribute in base.metadata.get("dataclass", {}).get("attributes", ()):
            symbol = base.names.get(attribute["name"])
            if symbol and isinstance(field := symbol.node, Var) and field.type:
                types[field.name] = expand_type_by_instance(
                    field.type, map_instance_to_supertype(record, base)
                )
    return types


def plugin(version: str) -> type[Plugin]:
    return RecordPlugin
