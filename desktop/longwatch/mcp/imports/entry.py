"""Converting and naming one server of another app. The apps' keys do not clash, so one reader serves all."""

import os
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Final, NamedTuple

from pydantic import ValidationError

from longwatch.core.config import McpServer, OAuth
from longwatch.core.config_variables import map_server_texts
from longwatch.core.errors import UserError
from longwatch.core.record import explain
from longwatch.mcp.imports.command_lines import split_command, split_words
from longwatch.mcp.imports.fields import LONGEST, Fields, as_text
from longwatch.mcp.imports.layouts import COMMAND_KEYS, URL_KEYS, RawServer
from longwatch.mcp.imports.secrets import SecretExtractor
from longwatch.mcp.imports.variable_references import References
from longwatch.system.paths import real_path

_NAME_CHARACTERS: Final = 48
_GENERIC_WORD: Final = re.compile(
    r"mcp|servers?|api|www|com|run|exec|index|main|dist|build|src|app|latest|stdio|npx|bunx|uvx?|node|python3?"
    r"|docker|pipx|cmd|c|js|ts|py|exe|modelcontextprotocol|\d*"
)


def _normalise_name(name: str) -> str:
    name = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFKC", name).lower())
    return re.sub(r"_+", "_", name)[:_NAME_CHARACTERS].strip("-._")


def _name_candidates(server: McpServer) -> list[str]:
    if server.url:
        host = re.sub(r"^\w+://(.*@)?|[:/?].*", "", re.sub(r"\$\{[^}]*\}", "", server.url))
        return host.split(".")[-2::-1] or [host]
    words = [server.command or "", *server.args]
    programs = [word for word in words if not re.search(r"^-|[=$ ]|^[A-Z_]+$", word)]
    return [
        part for word in programs for part in reversed(re.split(r"[/\\]", re.sub(r"(?<=\w)[@:].*", "", word)))
    ]


def _without_generic_words(clue: str) -> str:
    words = re.split(r"[-_.]", _normalise_name(clue))
    return "-".join(word for word in words if not _GENERIC_WORD.fullmatch(word))


_KINDS: Final = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
    "remote": "auto",
}
_OF_NO_EFFECT: Final = ("name", "display_name", "description", "source", "bundled", "gallery", "version")
_ALLOW_LISTS: Final = ("enabled_tools", "available_tools", "includeTools", "tools")
_BEFORE_A_SCRIPT: Final = re.compile(r"-[a-z]*c|/[ck]|-command|--eval", re.IGNORECASE)
_HEADER: Final = re.compile(r"[\w-]+: ?(?:\w+ )?\S+")
_MOST_SECONDS: Final = 3600
"""A plain `timeout` is in seconds in some apps and in milliseconds in others. Past this, it is the latter."""


@dataclass(frozen=True)
class ImportedEntry:
    original: str
    server: McpServer
    secrets: SecretExtractor
    notes: tuple[str, ...]

    @cached_property
    def name(self) -> str:
        """The server's own name in our form, or if it has none, a word from what it runs."""
        if name := _normalise_name(self.original):
            return name
        return next(filter(None, map(_without_generic_words, _name_candidates(self.server))), "server")


class EntryOrigin(NamedTuple):
    """Where an entry is from. `folder` is what it is kept to, `project` owns its file, `near` holds that."""

    folder: Path | None
    project: Path | None
    near: Path | None
    for_all_projects: bool


class EntryReader:
    def __init__(self, listed: RawServer, origin: EntryOrigin) -> None:
        if listed.problem:
            raise UserError(listed.problem)
        self._listed, self._fields = listed, Fields(listed.fields)
        self._secrets = SecretExtractor()
        self._notes: list[str] = []
        self._folder = real_path(as_text(listed.project, "Its folder")) if listed.project else origin.folder
        self._project = self._folder or origin.project
        self._base = self._project or (None if origin.for_all_projects else origin.near)
        self._references = References(listed.inputs, self._base, origin.near, self._secrets, self._notes)

    def read(self) -> ImportedEntry:
        try:
            return self._build_entry()
        except ValidationError as error:
            raise UserError(
                f"Its {explain(error)}.".replace(": Input should", " should").replace(": should", " should")
            ) from None

    def _build_entry(self) -> ImportedEntry:
        fields = self._fields
        for key in ("transport", "requestInit"):
            fields.flatten(key)
        fields.take(*_OF_NO_EFFECT)
        values = self._transport_fields() | self._timeout_fields()
        values["enabled"] = self._is_enabled()
        values["folder"] = self._folder and str(self._folder)
        values["disabled_tools"] = fields.texts("disabled_tools", "disabledTools", "excludeTools")
        server = McpServer.model_validate(values)
        if len(server.model_dump_json()) > LONGEST:
            raise UserError(f"It is over the limit of {LONGEST:,} characters.")
        server = self._secrets.hide(server)
        if fields.take(*_ALLOW_LISTS) not in (None, "*", ["*"]):
            self._notes.append("Its list of allowed tools was left out, so all its tools are on.")
        if fields.take("sandboxEnabled") is True and server.command:
            server = server.but(sandbox=True)
            self._notes.append("It runs in the sandbox, which has no network until you grant it.")
        if fields.unread:
            self._notes.append(f"Left out: {', '.join(fields.unread)}.")
        if any("/path/to/" in text.lower() for text in (server.command or "", *server.args)):
            self._notes.append("It names an example path. Edit the server to give a real one.")
        return ImportedEntry(self._listed.name, server, self._secrets, tuple(dict.fromkeys(self._notes)))

    def _transport_fields(self) -> dict[str, object]:
        fields = self._fields
        written = fields.text("type", "transport", "transportType")
        kind = _KINDS.get(re.sub(r"[-_ ]", "", (written or "").lower()))
        if written and not kind:
            raise UserError(f"Its type is {written[:40]}, and only stdio, http and sse work here.")
        local, remote = (any(map(fields.peek, keys)) for keys in (COMMAND_KEYS, URL_KEYS))
        if local and remote and not kind:
            raise UserError("It has both a command and a url. Remove one.")
        if local and (kind == "stdio" or not remote):
            return self._command_fields()
        if remote:
            # Where VS Code says http, it falls back to SSE.
            guess = kind in (None, "stdio") or (kind == "http" and self._listed.dialect == "vscode")
            return self._url_fields() | {"transport": "auto" if guess else kind}
        if isinstance(self._listed.fields, dict) and "settings" in self._listed.fields:
            raise UserError("A Zed extension starts it, so its command is not in this file.")
        raise UserError("It has neither a command nor a url.")

    def _command_fields(self) -> dict[str, object]:
        fields, translate = self._fields, self._translate
        fields.flatten("command")
        command, args = fields.take(*COMMAND_KEYS, "path"), fields.take("args", "arguments")
        if isinstance(command, list):
            words = [as_text(word, "Each part of command") for word in command]
        else:
            words = split_command(as_text(command, "command").strip(), has_arguments=bool(args))
        if isinstance(args, list):
            words += [as_text(word, "Each of args") for word in args]
        elif isinstance(args, str):
            words += split_words(as_text(args, "args"))
        elif args is not None:
            raise UserError("args should be a list.")
        env = self._read_environment()
        while words and (assignment := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", words[0])):
            env[assignment[1]] = translate(assignment[2])
            del words[0]
        if not words or not words[0].strip():
            raise UserError("Its command is empty.")
        own = [name for name, value in env.items() if f"${{{name}" not in value]
        args = [self._translate_argument(before, word, own) for before, word in pairwise(words)]
        if any(re.search(r"(?<!\w)[A-Za-z]:[\b\f\n\r\t]\w", word) for word in (*words, *env.values())):
            self._notes.append("A Windows path in it seems to lack its double backslashes.")
        return {"command": translate(words[0]), "args": args, "env": env, "cwd": self._read_cwd()}

    def _translate_argument(self, before: str, word: str, own: list[str]) -> str:
        # A program such as mcp-remote fills these in itself, from the environment that it is given.
        word = re.sub(r"(?<!\$)\$\{(\w+)\}", lambda at: "$" * (at[1] in own) + at[0], word)
        is_phrase = len(word.split()) > 1 and not _HEADER.fullmatch(word)
        uses_own = any(name in own for name in re.findall(r"[$%](\w+)", word))
        is_script = is_phrase or uses_own or bool(_BEFORE_A_SCRIPT.fullmatch(before))
        return self._translate(word, is_script=is_script)

    def _translate(self, text: str, *, is_script: bool = False) -> str:
        """Translate a text's references. A `$` that is left in the words of a command line was quoted."""
        return self._references.translate(text, is_script=is_script or self._listed.dialect == "shell")

    def _read_environment(self) -> dict[str, str]:
        fields = self._fields
        env = {name: f"${{{name}:-}}" for name in fields.texts("env_vars")}
        if file := fields.text("envFile"):
            env |= self._references.read_env_file(file)
        written = fields.table("env", "envs", "environment")
        env |= {name: self._translate(value) for name, value in written.items()}
        # goose keeps these values in a store of its own.
        stored = (name for name in fields.texts("env_keys") if name not in env)
        return env | {name: self._secrets.add_missing(name, name) for name in stored}

    def _read_cwd(self) -> str | None:
        cwd = self._fields.text("cwd")
        if cwd == "${workspaceFolder}" and not self._base:
            self._notes.append("It starts in your home folder, as there is no ${workspaceFolder}.")
            return None
        if not cwd:
            return str(self._project) if self._project and not self._folder else None
        cwd = self._references.translate(cwd)
        is_whole = re.match(r"[/\\~$]|[A-Za-z]:", cwd)
        return cwd if is_whole or not self._base else os.path.normpath(self._base / cwd)

    def _url_fields(self) -> dict[str, object]:
        fields = self._fields
        headers = fields.table("headers", "http_headers")
        headers |= {name: f"${{{each}}}" for name, each in fields.table("env_http_headers").items()}
        variable, token = fields.text("bearer_token_env_var"), fields.text("bearer_token")
        if variable or token:
            headers["Authorization"] = f"Bearer ${{{variable}}}" if variable else f"Bearer {token}"
        env, used = self._read_environment(), set[str]()

        def filled(found: re.Match[str]) -> str:
            used.add(name := found[1] or found[2])
            return env.get(name, found[0])

        def translate(text: str) -> str:
            """No process gets this server's variables, so they can only be meant for its other values."""
            return re.sub(r"\$\{(\w+)\}|\$(\w+)", filled, self._translate(text))

        url = fields.text(*URL_KEYS)
        server = map_server_texts(
            McpServer(url="${}", headers=headers, oauth=self._read_oauth()).but(url=url), translate
        )
        if unused := [name for name in env if name not in used]:
            self._notes.append(f"Left out, since it is not a command: {', '.join(unused)}.")
        return {"url": server.url, "headers": server.headers, "oauth": server.oauth}

    def _read_oauth(self) -> OAuth:
        written = self._fields.take("oauth", "auth")
        oauth = Fields(written if isinstance(written, dict) else {})
        values = {
            "client_id": oauth.text("client_id", "clientId", "CLIENT_ID"),
            "client_secret": oauth.text("client_secret", "clientSecret", "CLIENT_SECRET"),
            "scopes": oauth.texts("scopes", "scope") or self._fields.texts("scopes") or None,
            "callback_port": oauth.text("callback_port", "callbackPort"),
        }
        if oauth.unread:
            self._notes.append(f"Left out of its sign-in: {', '.join(oauth.unread)}.")
        return OAuth.model_validate(values)

    def _timeout_fields(self) -> dict[str, object]:
        fields, dialect = self._fields, self._listed.dialect
        fields.flatten("timeout")
        connect, call = fields.number("startup_timeout_sec"), fields.number("tool_timeout_sec")
        connect = connect or (fields.number("startup_timeout_ms", "startup") or 0) / 1000
        call = call or (fields.number("request", "execution") or 0) / 1000
        plain = fields.number("timeout")
        if plain and dialect == "opencode":  # Its timeout covers listing the tools, but not start-up.
            connect = max(plain / 1000, McpServer.model_fields["connect_timeout"].default)
        elif plain:
            call = plain / 1000 if plain > _MOST_SECONDS and dialect != "goose" else plain
        return {key: value for key, value in (("connect_timeout", connect), ("call_timeout", call)) if value}

    def _is_enabled(self) -> bool:
        enabled, disabled = self._fields.flag("enabled"), self._fields.flag("disabled")
        if self._folder and not os.path.isdir(self._folder):  # noqa: PTH112 - pathlib's may raise
            self._notes.append("That folder does not exist.")
            return False
        return not (enabled is False or disabled or self._listed.switched_off)
