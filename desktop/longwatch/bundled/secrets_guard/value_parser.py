"""Picks the secret values out of a secret file."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import unquote

from longwatch.bundled.secret_files import may_hold_secrets, name_suggests_secrets

_LONGEST_BLOCK: Final = 200

# One syntax covers dotenv, shell, INI, TOML, YAML and JSON well enough. Lines in comments count too.
_SETTING: Final = re.compile(
    r"""(?<![\w.-]) (?P<name> [A-Za-z_][\w.-]{0,99} ) ["']? [ \t]* (?: = | :(?=[ \t"']) | (?<="): ) [ \t]*
        (?: (?:&[\w-]+|!!\w+) [ ]+ (?=[^\s\#]) )?
        (?: (?P<fence> "{3} | '{3} | ` ) (?P<fenced> (?s:.{0,8000}?) ) (?P=fence)
          | <<-?(?P<end> [A-Z]+ ) \r?\n (?P<document> (?s:.{0,8000}?\n) ) [ \t]* (?P=end)
          | "(?P<double> (?:[^"\\]|\\.){0,8000}+ )" | '(?P<single> (?:[^']|''){0,8000}+ )'
          | (?<=":) (?P<number> \d++ )
          | (?P<bare> (?: [^\s{\[] | (?<==) [{\[] (?=[^\s"'{\[]++(?!["'])) )
                      (?:[^\s]|[ \t]+(?![\s\#]))*+ ) )""",
    re.VERBOSE,
)
_LIST: Final = re.compile(r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[=:][ \t]*\[([^\[\]{}]{1,8000}+)\]""")
_COLLECTION: Final = r"[\w.-]{0,99}(?i:tokens|passwords|keys|secrets)"
_MAP: Final = re.compile(rf"""(?<![\w.-])({_COLLECTION})["']?[ \t]*[=:][ \t]*\{{([^{{}}]{{1,8000}}+)\}}""")
_PAIR: Final = re.compile(r"""\bname["']?: *["']?([\w.-]{1,100})["',]*\s+["']?value["']?: *(.+)""")
_BETWEEN_SETTINGS: Final = re.compile(r"[,;}]|\$?\{|(?:^|\s)-*(?=[\w.-]{1,100}=)")
_DEFAULT: Final = re.compile(r"^\$\{\w+:?-(.+)\}$")
_LIST_ITEM: Final = re.compile(r""""[^"\n]*"|'[^'\n]*'|[^\s,]+""")
_YAML_KEY: Final = re.compile(
    r"""(?P<indent>[ -]*+)["']?(?P<name>[\w.-]{1,100})["']?:[ \t]*+(?P<block>[|>][\d+-]{0,2})?[ \t]*(#.*)?"""
)
_YAML_MAPPING: Final = re.compile(r"""(- +)?(["']?)[\w./-]+\2:(\s|$)""")
_IN_ADDRESS: Final = (
    re.compile(r"://(?P<name>[^\s:/@]*):(?P<value>[^\s/]+)@"),
    # A password with a slash. Only digits before the slash are a port.
    re.compile(r"://(?P<name>[^\s:/@]*):(?!\d{2,5}/)(?P<value>[^\s@\"']{1,200}+)@"),
    re.compile(r"=[\"']?(?P<name>\w+):(?!//)(?P<value>[^\s@\"']{1,200}+)@(?!sha256:)"),  # With no scheme.
)
_IN_QUERY: Final = re.compile(r"[?&;](?P<name>\w+)=(?P<value>[^\s&;\"']+)")
_WITHOUT_SETTINGS: Final = {
    "netrc": re.compile(r"\b(?P<name>password)[ \t]+(?P<value>\S+)"),
    "pgpass": re.compile(r"^(?:[^:\n#]*:){3}(?P<name>[^:\n]*):(?P<value>[^\r\n]+)", re.MULTILINE),
}
_ONE_TOKEN: Final = re.compile(r"^[ \t]*([\w+/.-]{16,}+={0,2})[\"',]?[ \t\r]*$", re.MULTILINE)
_PUBLIC_BLOCK: Final = re.compile(r"-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY)-----[^-]*")
_RANDOM: Final = re.compile(r"(?<![^\W_])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")
_SECRET_NAME: Final = re.compile(
    r"secret|passw(or)?d|passphrase|credential|(token|key)(?![a-z])|authorization|cookie|(?<!by|om)pass$"
    r"|(?<![a-z])(pass|pwd?|pat|pin|auth|salt|pepper|seed|private|signature)(?![a-z])",
    re.IGNORECASE,
)
_PLAIN_NAME: Final = re.compile(
    r"(?<![a-z])(hosts?|hostname|port|url|uri|endpoint|domain|origins?|region|zone|env|environment|mode|level"
    r"|name|user|username|email|id|model|version|tag|sha|commit|image|branch|bucket|file|path|dir|type|driver"
    r"|algorithm|provider|method|header|prefix|enabled|ttl|timeout|expiry|length|limit|locale|lang|tz)$",
    re.IGNORECASE,
)
_PASSWORD_NAME: Final = re.compile(
    r"secret|pass|pw|token|credential|salt|pepper|seed|(api|app|access|private|crypt\w*|sign\w*|master)[_.-]?key",
    re.IGNORECASE,
)
_IDENTIFIER: Final = re.compile(r"[a-z]{1,15}([._-][a-z]{1,15})+|[A-Z]{1,15}(_[A-Z]{1,15})+")
# No password looks like a class's dotted path, or like the name of a variable that holds one.
_CODE_NAME: Final = re.compile(
    r"([a-z_]+\.){2,}([A-Z][a-z]+\d?)+|([a-z]+_){1,2}(password|pass|secret|token|key)"
)
_HASH_NAME: Final = re.compile(r"(version|tag|sha|commit|image|branch)$", re.IGNORECASE)
_CREDENTIAL_NAME: Final = re.compile(r"(id|user|username|header)$", re.IGNORECASE)
_UUID: Final = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_GENERATED: Final = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])\S{10,}")
_AUTHORIZATION: Final = re.compile(r"\b(?:Bearer|Basic|Token) +(?=\S{8})")
_VARIABLE: Final = re.compile(r"\$[A-Z_]+|\$\{\w+(:?\?.*|:?-)?\}|\$\{\{.*\}\}|\$\(.*\)")
_NO_SECRET: Final = re.compile(
    r"true|false|yes|no|on|off|none|null|nil|[01]|[|>][\d+-]{0,2}|[x*.]+|<.*>|your[_ -].*"
    r"|\[\]|\{\}|[~.]{1,2}/\S*|(/[a-z_.-]+){2,}/?",
    re.IGNORECASE,
)
_ORDINARY: Final = re.compile(r"[A-Za-z_-]{1,15}|[\d.,:]+[a-zA-Z]{0,3}|/\S*|\w+://\S*")
_ALL_SECRET: Final = re.compile(r"^\.env|^\.dev\.vars|\.env$|^\.?secrets?\.")
_MANIFEST_PART: Final = re.compile(r"^(apiVersion|spec|data|stringData):", re.MULTILINE)
_DIFF: Final = re.compile(
    r"^--- (?P<old>[^\t\n]+).*\n\+\+\+ (?P<new>[^\t\n]+).*"
    r"(?P<hunks>(?:\n(?!--- .*\n\+\+\+ |diff |commit ).*)*+)",
    re.MULTILINE,
)


class Secret(NamedTuple):
    value: str
    name: str = ""
    """If set, the value could be an ordinary word or number, and is masked only after this name."""
    written: str = ""
    """If `name` is set, the text from the name to the end of the value, such as `PIN = 1234`."""


def secrets_in(text: str, file: str) -> frozenset[Secret]:
    """Find the values to mask in the text of a secret file with this name."""
    text, name = _PUBLIC_BLOCK.sub("", text), Path(file).name.lower()
    found = [Secret(token) for token in _ONE_TOKEN.findall(text) if _has_letters_and_digits(token)]
    if len(words := text.split(maxsplit=1)) == 1 and not re.search("[=:{]", words[0].rstrip("=")):
        found += [Secret(words[0])] * _is_distinctive(words[0])
    if pattern := _WITHOUT_SETTINGS.get(name.lstrip("._")):
        found += [each for match in pattern.finditer(text) for each in _password_secrets(match, "value")]
    for match in (match for pattern in _IN_ADDRESS for match in pattern.finditer(text)):
        if match["name"] != match["value"]:  # As in postgres:postgres.
            found += _password_secrets(match, "value")
    for match in _IN_QUERY.finditer(text):
        if _SECRET_NAME.search(match["name"]):
            found += _password_secrets(match, "value")
    all_secret = bool(_ALL_SECRET.search(name))
    for key, item in _nested_values(text):
        if nested := _SETTING.match(f"{key}: {item}"):
            found += _secrets_in_setting(nested, all_secret=all_secret)
    for match in _SETTING.finditer(text):
        found += _secrets_in_setting(match, all_secret=all_secret)
        # A line may hold several settings, and so may a value, such as a connection string.
        for part in _BETWEEN_SETTINGS.split(match[0 if match.lastgroup == "bare" else match.lastgroup or 0]):
            inner = _SETTING.search(part)
            if inner and inner[0] != match[0] and _SECRET_NAME.search(inner["name"]):
                found += _secrets_in_setting(inner, all_secret=False)
    return frozenset(found)


def secrets_in_diffs(text: str) -> set[Secret]:
    """Find the values in a text's diffs of secret files, which may be of a repository that was not read."""
    found: set[Secret] = set()
    for part in _DIFF.finditer(text) if "\n+++ " in text else ():
        file = part["old" if part["new"] == "/dev/null" else "new"].strip('"')
        if name_suggests_secrets(file) and may_hold_secrets(Path("/", file)):
            # A word diff has no sign before its lines, and mixes the old value with the new.
            hunks = re.sub(r"\n@@ .*? @@ ?", "\n ", part["hunks"])
            found |= secrets_in(re.sub(r"\n[-+ ]", "\n", hunks), file)
            found |= secrets_in(re.sub(r": (?=\[-|\{\+)", "=", hunks), file)
    return found


def _nested_values(text: str) -> Iterator[tuple[str, str]]:
    """Yield the items of lists and maps and the lines of YAML blocks, each with its key."""
    yield from _PAIR.findall(text)
    for key, items in _MAP.findall(text):
        for entry in _SETTING.finditer(items):
            yield f"{_secret_name(key)}.{entry['name']}", json.dumps(entry[entry.lastgroup or 0])
    for key, items in _LIST.findall(text):
        if name := _secret_name(key):
            yield from ((name, item) for item in _LIST_ITEM.findall(items))
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        if not (key := _YAML_KEY.fullmatch(line)):
            continue
        name, depth = _secret_name(key["name"]), len(key["indent"])
        for below in filter(str.strip, lines[number : number + _LONGEST_BLOCK]):
            item = below.strip()
            if len(below) - len(below.lstrip()) + item.startswith("- ") <= depth:
                break
            if key["block"]:
                # Under another key, a block may be a whole file of settings.
                if "-----" not in item and (name or not re.search(r"\s|=.*\w", item)):
                    yield name or key["name"], json.dumps(item, ensure_ascii=False)
            elif re.fullmatch(_COLLECTION, key["name"]) and (child := _SETTING.match(item)):
                yield f"{name}.{child['name']}", json.dumps(child[child.lastgroup or 0])
            elif not name or _YAML_MAPPING.match(item):
                break
            elif not item.startswith("#"):
                yield name, item.removeprefix("- ")


def _secret_name(key: str) -> str | None:
    """Return the key, or its singular, if that names a secret."""
    return next((each for each in (key, key.rstrip("sS")) if _SECRET_NAME.search(each)), None)


def _secrets_in_setting(match: re.Match[str], *, all_secret: bool) -> Iterator[Secret]:
    """Yield a setting's secrets. `all_secret` is for files such as .env, where any name may hold one."""
    group, name = match.lastgroup or "", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", match["name"])
    value = match[group]
    looks_random = _RANDOM.search(value) or (
        all_secret and len(value) >= 12 and _has_letters_and_digits(value)
    )
    if re.match(r"\w+://", value):  # A webhook's address is its password.
        yield from map(Secret, _RANDOM.findall(value.partition("://")[2]))
    elif _PLAIN_NAME.search(name):
        if _is_credential(name, value):
            yield from _password_secrets(match, group)
        elif not _HASH_NAME.search(name):
            yield from map(Secret, _RANDOM.findall(value))
    elif _SECRET_NAME.search(name) or looks_random:
        yield from _password_secrets(match, group)
    elif all_secret and value and not (_ORDINARY.fullmatch(value) or _is_placeholder(match, group)):
        yield _secret_with_name(match, group)


def _is_credential(name: str, value: str) -> bool:
    """Whether a setting named like an id, a user or a header has a value that grants access."""
    if not _CREDENTIAL_NAME.search(name):
        return False
    if _AUTHORIZATION.search(value):
        return True
    is_sensitive = _SECRET_NAME.search(name) or "session" in name.lower()
    is_generated = _UUID.search(value) or _GENERATED.fullmatch(value) or re.fullmatch(r"[0-9a-f]{12,}", value)
    return bool(is_sensitive and is_generated)


def _is_placeholder(match: re.Match[str], group: str) -> bool:
    """Whether the value is a switch, a path or a variable. Single quotes keep a `$` from being a variable."""
    value = match[group]
    return bool(_NO_SECRET.fullmatch(value) or (group != "single" and _VARIABLE.fullmatch(value)))


def _password_secrets(match: re.Match[str], group: str) -> Iterator[Secret]:
    """Yield the forms of a password to mask. One that looks ordinary is masked only after its name."""
    value = match[group]
    if not value.strip() or _is_placeholder(match, group):
        return
    if match["name"] == "key" and re.fullmatch(r"[A-Za-z._-]+", value):
        # In a Kubernetes manifest, a `key` outside the data only names an entry.
        part = _MANIFEST_PART.findall(match.string, 0, match.start())[-1:]
        if part in (["apiVersion"], ["spec"]):
            return
    if len(lines := re.split(r"\\n|\r?\n", value)) > 1:  # A diff puts a sign before each.
        distinctive = filter(_is_distinctive, map(str.strip, lines))
        yield from (Secret(line) for line in distinctive if "-----" not in line)
    if "\n" in value:
        return
    is_password = match.re is not _SETTING or _PASSWORD_NAME.search(match["name"])
    is_identifier = _CODE_NAME.fullmatch(value) or (not is_password and _IDENTIFIER.fullmatch(value))
    plain = re.sub(r"\\(.)", r"\1", value) if group == "double" else value.replace("''", "'")
    forms = {value, plain, unquote(plain)}
    if _is_distinctive(value) and not is_identifier:
        token = _DEFAULT.sub(r"\1", _AUTHORIZATION.split(plain)[-1])
        yield from map(Secret, filter(_is_distinctive, {*forms, token, *_decode_base64(token)}))
    else:
        yield from (_secret_with_name(match, group)._replace(value=form) for form in forms)


def _decode_base64(value: str) -> list[str]:
    """Return the text that a value holds in base64, and its password if that is `user:password`."""
    with contextlib.suppress(ValueError):
        if (text := base64.b64decode(value, validate=True).decode().strip()).isprintable():
            return [text, text.partition(":")[2]]
    return []


def _secret_with_name(match: re.Match[str], group: str) -> Secret:
    return Secret(match[group], match["name"] or "://", match.string[match.start("name") : match.end(group)])


def _is_distinctive(value: str) -> bool:
    """Whether ordinary output is unlikely to hold the same text by chance."""
    if len(value) >= 6 and _has_letters_and_digits(value):
        return True
    return len(value) >= 12 or (len(value) >= 8 and not re.fullmatch(r"[A-Za-z][a-z]*", value))


def _has_letters_and_digits(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
