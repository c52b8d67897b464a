"""`${NAME}`, `${NAME:-default}` and `${secret:NAME}` in an MCP server's config."""

import re
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from longwatch.core.config import McpServer

_PLACE: Final = re.compile(
    r"\$\$(?=\{)|\$\{(?:secret:(?P<secret>[^}]+)|(?:env:)?(?P<variable>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?)\}"
)
_SECRET_NAME: Final = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|authorization|cookie|(?<![a-z])(pat|pass|pwd|auth)"
    r"|(?<!sort[_-])(?<!cache[_-])(?<!partition[_-])(?<!foreign[_-])key)"
    r"(?![a-z])(?![_-]?(file|path|dir|url|uri|id|name|type|mode|limit))"
    r"(?![_-](order|format|prefix|separator|field|column|length|size|count|ttl|method|algorithm)s?\Z)",
    re.IGNORECASE,
)


class Variable(NamedTuple):
    name: str
    secret: bool
    """Whether it is in the secret store rather than in the environment."""
    default: str | None = None


def variables_in(text: str) -> Iterator[Variable]:
    return filter(None, map(_parse_variable, _PLACE.finditer(text)))


def expand_variables(text: str, value_of: Callable[[Variable], str]) -> str:
    """Replace each variable in a text by its value. `$${` stands for a plain `${`."""
    return _PLACE.sub(lambda place: value_of(found) if (found := _parse_variable(place)) else "$", text)


def map_server_texts(server: McpServer, change: Callable[[str], str]) -> McpServer:
    """Return the server with `change` applied to each value that may hold variables."""
    oauth = server.oauth
    return server.but(
        command=server.command and change(server.command),
        args=tuple(map(change, server.args)),
        env={name: change(value) for name, value in server.env.items()},
        cwd=server.cwd and change(server.cwd),
        url=server.url and change(server.url),
        headers={name: change(value) for name, value in server.headers.items()},
        oauth=oauth.but(
            client_id=oauth.client_id and change(oauth.client_id),
            client_secret=oauth.client_secret and change(oauth.client_secret),
        ),
    )


def variables_of(server: McpServer) -> list[Variable]:
    """List the variables that a server's config uses, each once, in the order of first use."""
    found: list[Variable] = []

    def note(text: str) -> str:
        found.extend(variables_in(text))
        return text

    map_server_texts(server, note)
    return list(dict.fromkeys(found))


def looks_like_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _parse_variable(place: re.Match[str]) -> Variable | None:
    name = place["secret"] or place["variable"]
    return Variable(name, bool(place["secret"]), place["default"]) if name else None
