"""The base of everything that is stored or sent."""

import secrets
from typing import Self, TypeAlias

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

JsonObject: TypeAlias = dict[str, JsonValue]


class Record(BaseModel):
    # Validators are built on first use: a command that needs three types should not pay for a hundred.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


def new_id() -> str:
    """Make a random id that is short enough to type and never starts with a dash."""
    return secrets.token_hex(6)


def explain(error: ValidationError) -> str:
    """Describe each validation fault's place and cause. Values are left out, since one may be a key."""
    return "; ".join(
        ": ".join(
            filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")])
        )
        for fault in error.errors()
    )
