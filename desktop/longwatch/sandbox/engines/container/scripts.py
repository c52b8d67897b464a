"""The shell scripts that run inside a container. They need only sh, grep, sleep, cat and mkfifo."""

from typing import Final

from longwatch.system.launch import TOKEN_VARIABLE

PASSED: Final = "LONGWATCH_PASSED"

IDLE: Final = "trap exit TERM; while :; do sleep 3600 & wait; done"
"""The first process. It reaps orphans, and no command can kill it."""

SHELL: Final = 'command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1"'

# As on the host: the token's carriers and all in their sessions get TERM, and KILL after 2 s.
_END: Final = """
family() {
    found=
    for file in $(grep -lsF "$token" /proc/[0-9]*/environ /proc/[0-9]*/cmdline); do
        read -r stat <"${file%/*}/stat" && set -- ${stat##*) } && sessions="$sessions $4 "
    done
    for process in /proc/[0-9]*; do
        read -r stat <"$process/stat" && set -- ${stat##*) } && [ "$1" != Z ] || continue
        case ${process#/proc/} in 1 | $$) continue ;; esac
        case $sessions in *" $4 "*) found="$found ${process#/proc/}" ;; esac
    done
    [ -n "$found" ]
}
end() {
    sessions= tenths=0
    while [ $tenths -lt 40 ] && family; do
        [ $tenths = 0 ] && kill -TERM $found
        [ $tenths -ge 20 ] && kill -KILL $found
        tenths=$((tenths + 1))
        sleep 0.1
    done
} 2>/dev/null
token=$1
shift
"""

END: Final = f"{_END}end"
"""Ends the processes that carry a token. Takes the token, or a prefix of several."""

RUN: Final = f"""{_END}
trap : INT QUIT
(
    for name in ${PASSED}; do eval "export \\"\\$$name\\""; unset "$name"; done
    unset {PASSED}
    {TOKEN_VARIABLE}=$token exec "$@"
)
status=$?
end
exit $status
"""
"""Runs a command with a token. Each variable that $LONGWATCH_PASSED names holds a `NAME=value`."""

MERGED: Final = "exec 2>&1"
"""A script prefix that merges errors into output. An engine carries them apart, losing their order."""

LINGERING: Final = "trap '[ $? = 0 ] || sleep 0.5' EXIT"
"""A script prefix that delays a failed exit. Podman 4.3 drops output if input is still on its way."""

VISITOR: Final = """
PATH=$PATH${1:+:$1}
program=$(command -v "$2") || program=$3
shift 3
exec "$program" "$@"
"""
"""Runs a program. Takes folders to search last, its name, a fallback program, and arguments."""

# A socket cannot be mounted from another kernel, and an image may have nothing that can dial one.
# So a caller makes two pipes and says their name at a third, and we come and fetch what is in them.
_PIPES: Final = "cd /dev/shm; mkfifo door 2>/dev/null"
CALL: Final = f"{_PIPES}; mkfifo $$.up $$.down; echo $$ >door; exec 3<&0; cat <&3 >$$.up & exec cat <$$.down"
LISTEN: Final = f"{_PIPES}; exec cat <>door"
ANSWER: Final = 'cd /dev/shm; exec 3<&0; cat <&3 >"$1.down" & cat <"$1.up"; kill $!; rm "$1.up" "$1.down"'
"""Connects stdio to the pipes of one CALL. Takes a name that LISTEN printed."""
