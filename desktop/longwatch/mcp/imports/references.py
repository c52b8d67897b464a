"""Other apps' ways to refer to a variable, an input, a file or the project, turned into ours."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from longwatch.core.errors import UserError
from longwatch.core.variables import variables_in
from longwatch.mcp.imports.fields import as_text
from longwatch.mcp.imports.secrets import Secrets
from longwatch.system.other_apps import read_text
from longwatch.system.paths import expanded

_REFERENCE: Final = re.compile(r"(?<!\$)\$\{(?P<inner>[^{}]+)\}|(?<!\$)\{(?P<bare>(?:env|file):[^{}]+)\}")
_WORKSPACE: Final = ("workspaceFolder", "workspaceRoot", "workspaceFolderBasename", "CLAUDE_PROJECT_DIR")
_ASSIGNMENT: Final = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*+)"|'([^']*)'|(.*))""",
    re.MULTILINE,
)


class References:
    def __init__(
        self,
        inputs: Mapping[str, Mapping[str, object]],
        workspace: Path | None,
        near: Path | None,
        secrets: Secrets,
        notes: list[str],
    ) -> None:
        """Relative files are looked for in the workspace, or else `near` the config."""
        self._inputs, self._workspace, self._secrets, self._notes = inputs, workspace, secrets, notes
        self._base = workspace or near or Path.home()

    def translated(self, text: str) -> str:
        return _REFERENCE.sub(self._ours, text)

    def variables_of(self, file: str) -> dict[str, str]:
        """What an environment file sets."""
        try:
            path = self._file(self.translated(file))
            text = as_text(read_text(path), str(path)).replace("\r\n", "\n")
        except UserError as error:
            self._notes.append(f"Its envFile was left out. {error}")
            return {}
        self._notes.append(f"The variables in {path} are copied as they are now.")
        return {
            name: double.replace("\\n", "\n").replace('\\"', '"') or single or bare.partition(" #")[0].strip()
            for name, double, single, bare in _ASSIGNMENT.findall(text)
        }

    def _ours(self, found: re.Match[str]) -> str:
        inner = found["inner"] or found["bare"]
        kind, colon, rest = inner.partition(":")
        if kind in _WORKSPACE and (self._workspace or not rest.startswith("-")):
            return self._in_workspace(kind)
        match kind:
            case "userHome":
                return str(Path.home())
            case "pathSeparator" | "/":
                return os.sep
            case "input" if colon:
                return self._input(rest)
            case "file" if colon:
                return self._content(rest)
            case "env" if colon and any(variables_in(f"${{{rest}}}")):
                return f"${{{rest}}}"
            case "env" | "command" | "config" if colon:
                return self._secrets.want(rest, rest)
        return found[0]

    def _in_workspace(self, kind: str) -> str:
        if self._workspace is None:
            raise UserError(f"It uses ${{{kind}}}. Import it for one folder, with `mcp import --folder`.")
        self._notes.append(f"${{{kind}}} stands for {self._workspace}.")
        return self._workspace.name if kind.endswith("Basename") else str(self._workspace)

    def _input(self, name: str) -> str:
        declared = self._inputs.get(name, {})
        default, title = declared.get("default"), declared.get("description")
        if not (default and isinstance(default, str)):
            return self._secrets.want(
                name, as_text(title, name) if title and isinstance(title, str) else name
            )
        self._notes.append(f"The input {name} is given its default.")
        default = as_text(default, name)
        return self._secrets.keep(name, default) if declared.get("password") else default

    def _content(self, file: str) -> str:
        path = self._file(file)
        try:
            value = as_text(read_text(path).strip(), str(path))
        except UserError:
            value = ""
        if not value:
            return self._secrets.want(path.name, f"What was in {path}")
        self._notes.append(f"It is given the content of {path}.")
        return self._secrets.keep(path.name, value)

    def _file(self, name: str) -> Path:
        return self._base / expanded(name)
