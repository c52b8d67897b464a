"""What a connection, and the runs that it starts, may do."""

from enum import StrEnum

from longwatch.core.errors import UserError


class Level(StrEnum):
    """An access level. Each level may do all that the levels before it may."""

    GUEST = "guest"
    MEMBER = "member"
    TRUSTED = "trusted"
    OWNER = "owner"

    def is_at_least(self, needed: "Level") -> bool:
        return _ORDER.index(self) >= _ORDER.index(needed)

    def at_most(self, other: "Level") -> "Level":
        """Return the lower of the two levels."""
        return other if self.is_at_least(other) else self

    def require(self, needed: "Level", what: str) -> None:
        if not self.is_at_least(needed):
            raise UserError(f"{what} needs {needed} access, and you have {self} access. Ask the owner.")


_ORDER = tuple(Level)
