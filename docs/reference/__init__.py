"""The pages of the manual that are written from the code."""

from pathlib import Path

from docs.reference import commands, config, rpc

_DOCS = Path(__file__).parents[1]
PAGES = {_DOCS / "commands.md": commands.page, _DOCS / "config.md": config.page, _DOCS / "rpc.md": rpc.page}
