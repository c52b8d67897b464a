"""An ACP agent that does what a script says, for all that the real opencode never does.

It is written on the bare wire, since it has to break the protocol too.
"""

import json
import shlex
import sys
from pathlib import Path


def update(kind, /, **fields):
    return {"update": {"sessionUpdate": kind, **fields}}


def tell(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def ask(options=("allow_always", "allow_once", "reject_always", "reject_once"), **call):
    """It does not wait for the answer: see `HEAR`."""
    return {"ask": {"toolCall": call, "options": [{"optionId": o, "name": o, "kind": o} for o in options]}}


def prints(line):
    return {"print": line}


def deletes(path):
    return {"delete": path}


def dies(last_words):
    return {"die": last_words}


def answers(**result):
    return {"answer": {"result": result}}


def refuses(code, message):
    return {"answer": {"error": {"code": code, "message": message}}}


HEAR = {"hear": True}
"""Wait for the client's next message."""

_USUAL = {
    "initialize": {"protocolVersion": 1},
    "session/new": {"sessionId": "s1"},
    "session/prompt": {"stopReason": "end_turn"},
}


class ScriptedAgent:
    def __init__(self, folder):
        self._script, self._log = folder / "agent.json", folder / "agent.log"
        arguments = ["-IS", __file__, str(self._script), str(self._log)]
        self.command = shlex.join([sys.executable, *arguments])
        self.config = f"[agents.puppet]\nkind = 'acp'\ncommand = '{sys.executable}'\nargs = {arguments}\n"

    def script(self, **steps):
        """The steps for each method, such as `session_prompt`, from the next start on."""
        self._script.write_text(json.dumps({name.replace("_", "/", 1): each for name, each in steps.items()}))
        self._log.write_text("")

    def heard(self, method):
        return [each["params"] for each in self._messages() if each.get("method") == method]

    def choices(self):
        """By the id of the call."""
        results = [each for each in self._messages() if "result" in each]
        return {each["id"]: each["result"]["outcome"].get("optionId") for each in results}

    def _messages(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]


def _play(script, log):
    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def hear():
        log.write(line := sys.stdin.readline() or sys.exit())
        log.flush()
        return json.loads(line)

    while True:
        request = hear()
        method = request.get("method")
        answer = {"result": _USUAL.get(method, {})}
        for step in script.get(method, ()):
            match step:
                case {"update": _}:
                    send(method="session/update", params={"sessionId": "s1", **step})
                case {"ask": question}:
                    params = {"sessionId": "s1", **question}
                    send(
                        id=question["toolCall"]["toolCallId"],
                        method="session/request_permission",
                        params=params,
                    )
                case {"hear": _}:
                    hear()
                case {"print": line}:
                    print(line, flush=True)
                case {"delete": path}:
                    Path(path).unlink()
                case {"die": last_words}:
                    sys.exit(last_words)
                case {"answer": answer}:
                    pass
        if method and "id" in request:
            send(id=request["id"], **answer)


if __name__ == "__main__":
    with Path(sys.argv[2]).open("a") as file:
        _play(json.loads(Path(sys.argv[1]).read_text()), file)
