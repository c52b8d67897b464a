"""The plugins that come with Longwatch. They import nothing of it but `longwatch.plugin`."""

from typing import Final

ORDER: Final[tuple[str, ...]] = ("secrets_guard", "package_hygiene", "github_token", "memory", "backup")
"""The plugins' modules, in the order in which their hooks run. The user's plugins follow."""
