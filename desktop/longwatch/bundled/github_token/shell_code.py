"""The shell code that hands a token to the real `gh`, and to no other program on the same line.

The token is in no variable of the line's shell. It is part of a function named `gh`, which passes it over a
file descriptor to a new shell that has the environment from before the line ran.
"""

import re
from collections.abc import Sequence
from shlex import quote
from typing import Final

# gh's own commands, less those that print the token, install code or start an editor or ssh. Any other word
# is an alias or an extension.
COMMANDS: Final = (
    *("agent-task", "api", "attestation", "browse", "cache", "co", "discussion", "gist", "gpg-key", "issue"),
    *("label", "org", "pr", "project", "release", "repo", "ruleset", "run", "search", "secret", "ssh-key"),
    *("status", "variable", "workflow"),
)
_WRAPPERS: Final = ("timeout", "xargs", "nice", "nohup")
_FROM_THE_LINE: Final = ("GH_REPO", "GH_HOST", "GH_FORCE_TTY", "NO_COLOR")
_SYSTEM_PATH: Final = ("/usr/local/bin", "/usr/bin", "/bin")

# Stands in for git and ssh, which run hooks and other programs. Where gh names itself as git's credential
# helper, that helper reads the token from descriptor 8.
_WITHOUT_TOKEN: Final = r"""#!/bin/sh
token=$GH_TOKEN helper=
unset GH_TOKEN
program=$(PATH=$LONGWATCH_GH_PATH; command -v "${0##*/}") || exit 127
export PATH="$LONGWATCH_GH_USER_PATH" XDG_DATA_HOME="$LONGWATCH_GH_USER_DATA"
for word do
    shift
    case $word in credential*.helper=!*" auth git-credential")
        word="${word%%=*}=!read -r GH_TOKEN <&8; export GH_TOKEN; ${word#*=!}" helper=yes
    esac
    set -- "$@" "$word"
done
[ "$helper" ] || exec "$program" "$@"
exec "$program" "$@" 8<<END
$token
END
"""

# An empty config and data folder leave gh with no alias, extension or socket of the agent's choosing.
_LAUNCH: Final = rf"""
while IFS= read -r line; do given="$given$line
"; done <&9
exec 9<&-
eval "$given"
export LONGWATCH_GH_PATH="$trusted" LONGWATCH_GH_USER_PATH="$PATH"
export LONGWATCH_GH_USER_DATA="${{XDG_DATA_HOME:-$HOME/.local/share}}"
export MISE_DATA_DIR="${{MISE_DATA_DIR:-$LONGWATCH_GH_USER_DATA/mise}}"
PATH=$trusted
private=$(mktemp -d) || exit
trap 'rm -rf "$private"' EXIT
trap 'exit 143' HUP INT TERM
printf %s {quote(_WITHOUT_TOKEN)} >"$private/git"
echo 'version: "1"
aliases: {{co: pr checkout}}' >"$private/config.yml"
chmod +x "$private/git" && ln -s git "$private/ssh" && ln -s "$program" "$private/gh" || exit
[ -x "$private/git" ] || {{ echo "gh was not run, because no program can run from $private." >&2; exit 126; }}
hosts=${{GH_CONFIG_DIR:-${{XDG_CONFIG_HOME:-$HOME/.config}}/gh}}/hosts.yml
[ ! -f "$hosts" ] || ln -s "$hosts" "$private/hosts.yml"
export PATH="$private:$trusted" GH_CONFIG_DIR="$private" XDG_DATA_HOME="$private"
export GH_PAGER=cat GH_EDITOR=false GH_BROWSER=echo GH_PROMPT_DISABLED=1 GH_NO_UPDATE_NOTIFIER=1
GH_TOKEN=$token "$@"
"""

_MAY_HAVE_TOKEN: Final = f"""
_gh_may_have_token() {{
    [ -z "${{GH_TOKEN-}}${{GITHUB_TOKEN-}}" ] || return
    if [ "$1" != gh ]; then
        shift
        while case ${{1-}} in */*) false ;; -* | [0-9]* | '{{}}' | %) ;; *) false ;; esac; do shift; done
    fi
    [ "${{1-}}" = gh ] && shift || return
    case ${{1-}} in -R | --repo) shift; [ $# = 0 ] || shift ;; --repo=*) shift ;; esac
    case ${{1-}} in {" | ".join(COMMANDS)}) return 0 ;; esac
    case "$*" in
        "auth status" | "auth status --active" | "auth status -h github.com") ;;
        *) [ "$*" = "auth status --hostname github.com" ] ;;
    esac
}}
"""

# `env NAME=VALUE gh` is run as `NAME=VALUE gh`. The real env would start gh without the function.
_ENV: Final = """
env() {
    if (while case ${1-} in [A-Za-z_]*=*) ;; *) false ;; esac; do shift; done; [ "${1-}" = gh ]); then
        (while [ "$1" != gh ]; do export "$1"; shift; done; "$@")
        return
    fi
    case " $* " in *" gh "*) echo '[gh gets no token, because env starts it. Run gh by itself.]' >&2 ;; esac
    command env "$@"
}
"""


def prelude(token: str, path: Sequence[str], program: str | None, spellings: Sequence[str]) -> str:
    """Return shell code that defines `gh`.

    `path` has this computer's folders of programs that the agent cannot write to, and `program` is its gh.
    A container has neither, so there the image's gh is used. `spellings` are the line's words for gh.
    """
    if not re.fullmatch(r"[\w.-]+", token):
        raise ValueError("the stored token holds characters that no GitHub token has")
    passed = " ".join(f'${{{name}:+"{name}=${name}"}}' for name in _FROM_THE_LINE)
    functions = "\n".join(f'{name}() {{ _gh_run {name} "$@"; }}' for name in ("gh", *_WRAPPERS))
    by_path = "\n".join(
        f"""[ "$BASH" ] && [ {word} -ef "$_gh_program" ] && eval '{word}() {{ _gh_run gh "$@"; }}'"""
        for word in spellings
        if re.fullmatch(r"/[\w./-]+", word)
    )
    return f"""
_gh_path=$(
    set -f; IFS=:
    for entry in $PATH; do
        case $entry in {" | ".join(map(quote, (*path, *_SYSTEM_PATH)))}) printf %s: "$entry" ;; esac
    done
)
_gh_path=${{_gh_path%:}} _gh_program={quote(program or "/")}
case :$_gh_path: in *:"${{_gh_program%/*}}":*) ;; *) _gh_program= ;; esac
[ -f "$_gh_program" ] || _gh_program=$(PATH=${{_gh_path:-/usr/bin}}; command -v gh)
if [ "$_gh_program" ]; then
_gh_environment=$(trusted=$_gh_path program=$_gh_program /bin/sh -c 'unset PWD OLDPWD; export -p')
readonly _gh_environment
{_MAY_HAVE_TOKEN}
_gh_run() {{
    _gh_may_have_token "$@" || {{ command "$@"; return; }}
    /usr/bin/env -i {passed} /bin/sh -c {quote(_LAUNCH)} gh "$@" 9<<END
$_gh_environment
token={token}
END
}}
{functions}
{_ENV}
{by_path}
fi
"""


def refusal_prelude(reason: str) -> str:
    """Return shell code that has `gh` say why it gets no token."""
    note = quote(f"[gh gets no token, because {reason}. Run gh in a command of its own.]")
    return f'gh() {{ echo {note} >&2; command gh "$@"; }}\n{_ENV}'
