"""Translating other apps' references to a variable, an input, a file or the project into ours."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from longwatch.core.config_variables import variables_in
from longwatch.core.errors import UserError
from longwatch.mcp.imports.fields import as_text
from longwatch.mcp.imports.secrets import SecretExtractor
from longwatch.system.other_apps_config import read_text
from longwatch.system.paths import expand_home

_REFERENCE: Final = re.compile(
    r"""(?<!\$)(?:
        \$\{\{\s*(?P<workflow>(?:secrets|inputs|vars?|env)\.[\w-]+)\s*\}\}
      | \$\{(?P<inner>[^{}]+)\}
      | \{(?P<bare>(?:env|file):[^{}]+)\}
    )""",
    re.VERBOSE,
)
_IN_ENVIRONMENT: Final = re.compile(r"(?:env://|env\.|(?:env|localEnv|containerEnv):)(\w+)(?::-?(.*))?")
_NESTED: Final = re.compile(r"(?<!\$)\$\{(\w+):-[^{}]*\$\{[^{}]*\}[^{}]*\}")
# A shell would fill in the next three itself, so they are not looked for in a script.
_SHELL_FORM: Final = re.compile(r"(?<!\$)\$\{([A-Z_][A-Z\d_]*)(?:(?:-|:?=)([^{}]*)|:?\?[^{}]*)\}")
_UNBRACED: Final = re.compile(
    r"(?<![^ =:/,;@])\$(?:env:(\w+)|([A-Z_][A-Z\d_]+|[a-z]+_[a-z\d_]+))(?![^ :/\\,;@&?.-])"
)
_WINDOWS_FORM: Final = re.compile(r"(?<![^ =;])%([A-Za-z_]\w{2,})%(?![^\\/;])")
_WORKSPACE: Final = (
    "workspaceFolder",
    "workspaceRoot",
    "workspacePath",
    "localWorkspaceFolder",
    "CLAUDE_PROJECT_DIR",
)
_WORKSPACE_NAME: Final = (
    "workspaceFolderBasename",
    "workspaceRootFolderName",
    "localWorkspaceFolderBasename",
)
_BESIDE_THE_FILE: Final = ("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath", "__dirname")
_IN_THE_EDITOR: Final = re.compile(
    r"file(?:Basename|Dirname|Extname|Workspace)\w*|relativeFile\w*|selectedText|(?:line|column)Number"
    r"|execPath|extensionInstallFolder"
)
_ASSIGNMENT: Final = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*+)"|'([^']*)'|(.*))""",
    re.MULTILINE,
)


@dataclass(eq=False)
class References:
    """Translates one server's references. Relative files are in the workspace, or else near the config."""

    _inputs: Mapping[str, Mapping[str, object]]
    _workspace: Path | None
    _near: Path | None
    _secrets: SecretExtractor
    _notes: list[str]

    def translate(self, text: str, *, is_script: bool = False) -> str:
        """Put each reference in our form. In a script, `$NAME` is left for its interpreter."""
        if not is_script:
            text = _SHELL_FORM.sub(lambda found: _reference_to(found[1], found[2]), text)
            text = _UNBRACED.sub(self._add_braces, _WINDOWS_FORM.sub(self._add_braces, text))
            if self._workspace:
                text = re.sub(r"(?<!\$)\$\{(?:cwd|PWD)\}", "${workspaceFolder}", text)
        return _NESTED.sub(self._drop_nested_default, _REFERENCE.sub(self._translate_reference, text))

    def read_env_file(self, file: str) -> dict[str, str]:
        """Return the variables that an environment file sets, and note that it was copied or unreadable."""
        try:
            path = self._resolve_path(self.translate(file))
            text = as_text(read_text(path), str(path)).replace("\r\n", "\n")
        except UserError as error:
            self._notes.append(f"Its envFile was left out. {error}")
            return {}
        self._notes.append(f"The variables in {path} are copied as they are now.")
        return {
            name: double.replace("\\n", "\n").replace('\\"', '"') or single or bare.partition(" #")[0].strip()
            for name, double, single, bare in _ASSIGNMENT.findall(text)
        }

    def _add_braces(self, found: re.Match[str]) -> str:
        name = next(filter(None, found.groups()))
        self._notes.append(f"A reference without braces is read as the variable ${{{name}}}.")
        return _reference_to(name)

    def _drop_nested_default(self, found: re.Match[str]) -> str:
        self._notes.append(f"The default of ${{{found[1]}}} was left out, since it is another variable.")
        return _reference_to(found[1])

    def _translate_reference(self, found: re.Match[str]) -> str:
        inner = found["workflow"] or found["inner"] or found["bare"]
        if (named := _IN_ENVIRONMENT.fullmatch(inner)) and any(variables_in(_reference_to(named[1]))):
            return _reference_to(named[1], named[2])
        if found["workflow"] or inner.startswith("user_config."):
            return self._secrets.add_missing(name := inner.partition(".")[2], name)
        kind, colon, rest = inner.partition(":")
        if kind in (*_WORKSPACE, *_WORKSPACE_NAME) and (self._workspace or not rest.startswith("-")):
            return self._workspace_value(kind)
        if kind in _BESIDE_THE_FILE and (self._near or not rest.startswith("-")):
            return self._config_folder_value(kind)
        if _IN_THE_EDITOR.fullmatch(kind):
            raise UserError(f"It uses ${{{kind}}}, which only an editor can fill in.")
        match kind:
            case "userHome":
                return str(Path.home())
            case "DESKTOP" | "DOCUMENTS" | "DOWNLOADS" if not colon:
                return _reference_to(kind, str(Path.home() / kind.title()))
            case "pathSeparator" | "/":
                return os.sep
            case "input" if colon:
                return self._input_value(rest)
            case "file" if colon and not rest.startswith("-"):
                return self._file_as_secret(rest)
            case "env" | "command" | "config" if colon:
                return self._secrets.add_missing(rest, rest)
        if not any(variables_in(found[0])):
            self._notes.append("It has a ${…} of no known form, which is passed on as it is.")
        return found[0]

    def _workspace_value(self, kind: str) -> str:
        if self._workspace is None:
            raise UserError(f"It uses ${{{kind}}}. Import it for one folder, with `mcp import --folder`.")
        self._notes.append(f"${{{kind}}} stands for {self._workspace}.")
        return self._workspace.name if kind in _WORKSPACE_NAME else str(self._workspace)

    def _config_folder_value(self, kind: str) -> str:
        if self._near is None:
            raise UserError(f"It uses ${{{kind}}}. Import the file itself, from the folder it came in.")
        root = self._near.parent if self._near.match(".*-plugin") else self._near
        self._notes.append(f"${{{kind}}} stands for {root}.")
        return str(root)

    def _input_value(self, name: str) -> str:
        declared = self._inputs.get(name, {})
        default, title = declared.get("default"), declared.get("description")
        if not (default and isinstance(default, str)):
            title = as_text(title, name) if title and isinstance(title, str) else name
            return self._secrets.add_missing(name, title)
        self._notes.append(f"The input {name} is given its default.")
        default = as_text(default, name)
        return self._secrets.add_value(name, default) if declared.get("password") else default

    def _file_as_secret(self, file: str) -> str:
        path = self._resolve_path(file)
        try:
            value = as_text(read_text(path).strip(), str(path))
        except UserError:
            value = ""
        if not value:
            return self._secrets.add_missing(path.name, f"What was in {path}")
        self._notes.append(f"It is given the content of {path}.")
        return self._secrets.add_value(path.name, value)

    def _resolve_path(self, name: str) -> Path:
        return (self._workspace or self._near or Path.home()) / expand_home(name)


def _reference_to(name: str, default: str | None = None) -> str:
    return f"${{{name}}}" if default is None else f"${{{name}:-{default}}}"
