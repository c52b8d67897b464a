"""Tells whether a file holds secrets, mostly by its path."""

import contextlib
import os
import re
from pathlib import Path
from typing import Final

_FOLDERS: Final = re.compile(
    r"/\.(ssh|aws|azure|gnupg|kube|password-store|config/(gcloud|gh|op|rclone)|local/share/keyrings)(/|$)"
    r"|/library/keychains(/|$)|^/run/secrets(/|$)|^/etc/ssl/private(/|$)"
)
_FILES: Final = re.compile(
    r"/(\.env([._-][^/]*)?|\.envrc|id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]*)?|[._]netrc|\.pgpass|\.pypirc"
    r"|\.dev\.vars(\.[^/]*)?|\.git-credentials|\.vault-token|\.?credentials\.(json|toml)|\.docker/config\.json|\.codex/auth\.json"
    r"|\.(cargo|gem)/credentials|huggingface/token|ssh_host_\w+_key)$|^/etc/g?shadow$"
)
# In a project, these mostly hold only settings.
_MIXED: Final = frozenset({".npmrc", ".yarnrc.yml", ".my.cnf"})
_LOGIN: Final = re.compile(
    rb"""(auth(token|ident)?|password)[ \t]*[=:][ \t]*["']?(?!true|false)[^\s"'$]""", re.IGNORECASE
)
_TRANSLATION: Final = re.compile(
    r"/(locales?|i18n|l10n|translations)/[a-z]{2}([_-]\w{2,4})?/\w+\.(json|ya?ml|toml)$"
)
_EXAMPLE: Final = re.compile(r"[._-](example|sample|template|tmpl|dist)\b|^(example|sample)(?=\.)")
# These also end words that are no files, such as `process.env` and `event.key`.
_ENDINGS: Final = re.compile(
    r"\.(env|key|pem|p12|pfx|ppk|jks|keystore|kdbx|tfvars(\.json)?|tfstate(\.backup)?)$"
    r"|^\.?secrets?\.(json|ya?ml|toml)$"
    r"|^(client_secret|service[_-]account).*\.json$|(^|\.)kubeconfig(\.ya?ml)?$"
)
_PUBLIC: Final = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|dist|defaults|schema)(\.\w+)?$|\.(pub|md|d\.ts)$|^known_hosts"
    r"|^(ca|cacert|cert|certificate|chain|fullchain|pub|pubkey|public|public[_-]key)\.(pem|key)$"
    r"|[._-](ca|cert|crt|chain|bundle|pub|public)\.pem$"
)
_ENVIRONMENT: Final = re.compile(r"/proc/.+/environ")
# Each alternative begins with a plain character, which makes a search several times quicker.
_SUGGESTIVE_NAME: Final = re.compile(
    r"/(\.[^./]|id_|_netrc|environ|g?shadow|token|private/)|\.(env|key|pem|p12|pfx|ppk|jks|kdbx|tfvars|tfstate)"
    r"|keychains|secret|credential|account|_key|kubeconfig"
)


def name_suggests_secrets(name: str) -> bool:
    """A quick filter before `holds_secrets`, for very many names. It knows nothing of links."""
    return bool(_SUGGESTIVE_NAME.search(f"/{name.lower()}"))


def holds_secrets(path: Path, *, must_exist: bool = False) -> bool:
    """Whether the path is a secret file's. With `must_exist`, a mere ending counts only for a real file."""
    whole, name = path.as_posix().lower(), path.name.lower()
    if _PUBLIC.search(name) or _TRANSLATION.search(whole):
        return False
    if _FOLDERS.search(whole) or _ENVIRONMENT.fullmatch(whole):
        return True
    if name in _MIXED:
        return path.parent == Path.home() or _contains_credentials(path)
    if _FILES.search(whole):
        return not os.path.isdir(path)  # noqa: PTH112 - it never raises. `.env` may be a virtual environment.
    return bool(_ENDINGS.search(name)) and (not must_exist or os.path.isfile(path))  # noqa: PTH113


def may_hold_secrets(path: Path) -> bool:
    """Whether any version of the file could hold secrets, whatever it holds now."""
    return path.name.lower() in _MIXED or holds_secrets(path)


def is_example(path: Path) -> bool:
    """Whether the file is a public example of a secret file, such as `.env.example`."""
    name = _EXAMPLE.sub("", path.name.lower())
    return name != path.name.lower() and may_hold_secrets(path.parent / name) and not may_hold_secrets(path)


def _contains_credentials(path: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(_LOGIN.search(file.read(64 * 1024)))
    return False
