"""Finding the secrets in a server's config, and replacing each with a reference that means the same."""

import re
from collections.abc import Callable, Container, Iterator
from itertools import count
from typing import Final, NamedTuple

from longwatch.core.config import McpServer
from longwatch.core.config_variables import (
    looks_like_secret_name,
    map_server_texts,
    variables_in,
    variables_of,
)

_SCHEME: Final = re.compile(r"(?:(?:Bearer|Basic|Token) +)?", re.IGNORECASE)

_NAMED: Final = (
    # A query, a connection string, or an assignment in a script.
    re.compile(r"""(?<![\w.-])(?P<name>[\w.-]{1,80}+)=["']?(?=(?P<value>[^\s"'&;=][^\s"'&;]{0,4000}))"""),
    # JSON inside a value.
    re.compile(r"""["'](?P<name>[\w.-]{1,80})\\?["']\s{0,9}:\s{0,9}\\?["'](?P<value>[^"'\\]{1,4000})"""),
    # An option in a script.
    re.compile(r"""(?<!\S)(?P<name>--(?!no-)[\w-]{1,80}+) +["']?(?P<value>[^\s"';&|-][^\s"';&|]{0,4000})"""),
    # A header in a script.
    re.compile(r"""["'](?P<name>[\w-]{1,80}+): ?(?P<value>[^"']{1,4000})["']"""),
)
"""Patterns that hold a secret if their name says so."""

_KNOWN: Final = re.compile(
    r"""(?<![A-Za-z0-9_-])(?P<value>
        (?: gh[pousr]_ | github_pat_ | glpat- | xox[a-z]- | xapp- | sk- | [sr]k_(?:live|test)_ | ntn_ | hf_
          | secret_ | npm_ | pypi- | lin_api_ | sbp_ | figd_ | tvly- | pplx- | gsk_ | xai- | sntry[su]_
          | dop_v1_ | ctx7sk- | GOCSPX- | ATATT | AIza | ya29\. )
        (?=[a-z_-]{0,200}[A-Z0-9]) [\w-]{16,}
      | (?:AKIA|ASIA) [A-Z0-9]{16}
      | eyJ [\w-]{8,} \. [\w-]{8,} \. [\w-]+
      | -----BEGIN [A-Z ]{1,40} PRIVATE[ ]KEY----- [\s\S]+
    )""",
    re.VERBOSE,
)

# Some hosted servers have no sign-in, and an address that nobody can guess.
_IN_ADDRESS: Final = re.compile(
    r"https://\S{1,300}?/(?P<value>(?=[\w-]{0,99}\d)(?=[\w-]{0,99}[A-Z])[\w=-]{32,})(?![^/?])"
)

_UNNAMED: Final = (
    ("password", re.compile(r"://[^\s/@:]{0,200}:(?P<value>[^\s/]{1,4000})@")),
    ("token", re.compile(r"https?://(?P<value>[^\s/@:]{16,4000})@")),
    ("token", re.compile(r"\bBearer +(?P<value><[^<>]{1,80}>|[\w.~+/=-]{8,})")),
    ("token", _KNOWN),
    ("key", _IN_ADDRESS),
)

_BLANK: Final = re.compile(r"(?P<value><(?=[^<>]*[_ A-Z-])[A-Za-z][\w ./-]{2,80}>|\bYOUR[_-][A-Z_-]{2,80}\b)")
"""A place that a README leaves for the reader to fill in, whatever it is for."""

_STAND_IN: Final = re.compile(
    r"""
      <[^<>]+> | \{\{?[\w -]+\}\}? | \[[\w -]+\]
    | (?:[a-z]{2,10}[_-]){0,2}? (?: x{3,20} | \*{3,} | \.{3} | \u2026 | your[_ -][a-z_ -]+ )
    | [a-z_ -]* (?:token|key|password|secret) [_ -] (?:goes[_ -])? here
    | (?:change|replace) [_ -]? (?:me|this|with[a-z_ -]+)
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""A placeholder for a secret, written by someone who does not have it."""

_HARMLESS: Final = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null|)|\$[A-Z][A-Z_]+|(?:~|\.{1,2}|[A-Za-z]:|/[a-z]+|/Users)[/\\].*"
)
"""A switch, a shell's variable or a path, under a name such as USE_AUTH or SSH_KEY."""


_VARIABLE: Final = re.compile(r"\$\{[^{}]*\}")
_SECRET: Final = re.compile(r"\$\{secret:([^}]+)\}")
_OPTION: Final = re.compile(r"--?+(?!no-)[\w.-]+")
_NAMED_ARGUMENT: Final = re.compile(r"(--[\w.-]+=|[\w.-]+(?:=|: *))((?:\w+ )?[^\s=]\S*)")


class SplitServer(NamedTuple):
    server: McpServer
    values: dict[str, str]
    wanted: dict[str, str]
    """What to ask the user, for each secret that has no value."""


class SecretExtractor:
    """Collects one server's secrets. Each is called `.label` until `assign_names` adds the server's name."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._wanted: dict[str, str] = {}

    def add_value(self, label: str, value: str) -> str:
        """Record a secret's value, and return a reference to it."""
        return self._add_reference(self._values, label, value)

    def add_missing(self, label: str, title: str) -> str:
        """Record a secret that the user must still supply, and return a reference to it."""
        return self._add_reference(self._wanted, label, title)

    def hide(self, server: McpServer) -> McpServer:
        """Return the server with each secret value replaced by a `${secret:...}` reference."""
        secret = server.oauth.client_secret
        return server.but(
            command=server.command and self._hide_embedded(server.command),
            args=tuple(map(self._hide_in_argument, ("", *server.args), server.args)),
            env={name: self._hide_in_value(name, value) for name, value in server.env.items()},
            url=server.url and self._hide_embedded(server.url),
            headers={name: self._hide_in_value(name, value) for name, value in server.headers.items()},
            oauth=server.oauth.but(client_secret=secret and self._hide_in_value("client_secret", secret)),
        )

    def assign_names(self, server: McpServer, name: str, taken: Container[str]) -> SplitServer:
        """Give the secrets their whole names, none of which is `taken`."""
        used = secret_names_in(server)
        names: dict[str, str] = {}
        for key in used:
            if key in self._values or key in self._wanted:
                free = (each for each in numbered(name + key) if each not in taken and each not in used)
                names[key] = next(each for each in free if each not in names.values())

        def renamed(text: str) -> str:
            return _SECRET.sub(lambda found: f"${{secret:{names.get(found[1], found[1])}}}", text)

        return SplitServer(
            map_server_texts(server, renamed),
            {names[key]: value for key, value in self._values.items() if key in names},
            {names[key]: title for key, title in self._wanted.items() if key in names},
        )

    def _add_reference(self, table: dict[str, str], label: str, content: str) -> str:
        keys = numbered("." + (re.sub(r"[^\w.-]+", "-", label).strip("-.")[:60] or "value"))
        key = next(k for k in keys if table.get(k) == content or not (k in self._values or k in self._wanted))
        table[key] = content
        return f"${{secret:{key}}}"

    def _hide_in_argument(self, before: str, argument: str) -> str:
        if _OPTION.fullmatch(before) and looks_like_secret_name(before) and not argument.startswith("-"):
            return self._hide_whole(before, argument)
        named = _NAMED_ARGUMENT.fullmatch(argument) or re.fullmatch(r"(--[\w.-]+=)(.+)", argument)
        if named and looks_like_secret_name(named[1]) and "://" not in argument[: named.end(1) + 2]:
            return named[1] + self._hide_whole(named[1].rstrip("=: "), named[2])
        return self._hide_embedded(argument)

    def _hide_in_value(self, name: str, value: str) -> str:
        if not looks_like_secret_name(name):
            return (
                self.add_missing(name, name) if _BLANK.fullmatch(value) else self._hide_embedded(value, name)
            )
        # No app fills this in, but it is clear what was meant.
        return self._hide_whole(name, re.sub(r"^(\w+ )?\$([A-Z][A-Z\d_]+)$", r"\1${\2}", value))

    def _hide_whole(self, label: str, text: str) -> str:
        """Replace a text whose name or position shows that it is a secret."""
        scheme = _SCHEME.match(text)
        start, value = text[: scheme.end() if scheme else 0], text[scheme.end() if scheme else 0 :]
        if any(each.default and _KNOWN.fullmatch(each.default) for each in variables_in(value)):
            value = _VARIABLE.sub(lambda found: found[0].partition(":-")[2][:-1] or found[0], value)
        if any(variables_in(value.replace("$${", "${"))):
            return self._hide_embedded(text, label)
        if _STAND_IN.fullmatch(value):
            return start + self.add_missing(label, label.lstrip("-"))
        is_amount = value.isdigit() and len(value) < 6 and "pass" not in label.lower()
        if is_amount or _HARMLESS.fullmatch(value):
            return text
        return start + self.add_value(label, value.replace("$${", "${"))

    def _hide_embedded(self, text: str, label: str = "") -> str:
        for pattern in _NAMED:
            for found in _free_matches(pattern, text, lambda found: looks_like_secret_name(found["name"])):
                text = _replace_value(found, text, self._hide_whole(found["name"], found["value"]))
        for kind, pattern in _UNNAMED:
            for found in _free_matches(pattern, text):
                text = _replace_value(found, text, self._hide_whole(label or kind, found["value"]))
        for found in _free_matches(_BLANK, text):
            text = _replace_value(found, text, self.add_missing(found[0], found[0].strip("<>")))
        return text


def split_secrets(server: McpServer, name: str, taken: Container[str] = ()) -> SplitServer:
    secrets = SecretExtractor()
    return secrets.assign_names(secrets.hide(server), name, taken)


def secret_names_in(server: McpServer) -> list[str]:
    return [each.name for each in variables_of(server) if each.secret]


def without_secret_names(server: McpServer) -> McpServer:
    return map_server_texts(server, lambda text: _SECRET.sub("${secret}", text))


def numbered(name: str) -> Iterator[str]:
    """Yield `name`, `name-2`, `name-3` and so on."""
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _free_matches(
    pattern: re.Pattern[str], text: str, wanted: Callable[[re.Match[str]], bool] = bool
) -> list[re.Match[str]]:
    """Return the matches that overlap no variable or other value, last first, so replacing one moves none."""
    spans = [found.span() for found in _VARIABLE.finditer(text)]
    matches = []
    for found in filter(wanted, pattern.finditer(text)):
        start, end = found.span("value")
        if all(end <= left or right <= start for left, right in spans):
            spans.append((start, end))
            matches.append(found)
    return matches[::-1]


def _replace_value(found: re.Match[str], text: str, replacement: str) -> str:
    return text[: found.start("value")] + replacement + text[found.end("value") :]
