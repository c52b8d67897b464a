"""Seeded nonsense for a real runtime, which may refuse it but never fail at it."""

import asyncio
import contextlib
import json
import os
import random
from fnmatch import fnmatch
from typing import Literal, get_args, get_origin

from pydantic import JsonValue

from docs.reference.rpc import declared
from docs.reference.shapes import fields, is_enum, is_record, members
from longwatch.rpc import framing
from longwatch.rpc.connect import connect_or_start
from longwatch.rpc.framing import ErrorCode
from longwatch.rpc.methods.runtime import Hello
from tests.support.scripted_model import say

SEEDS = range(int(os.environ.get("LONGWATCH_TESTS_FUZZ", 1)))
# They would reach for other programs and hosts, wait for good, or end the conversation.
SPARED = """
    agents.check doctor.* hello local.download mcp.import mcp.preview mcp.save models.* providers.*
    runs.wait runtime.stop sandbox.change settings.defaults terminals.wait
"""
TEXTS = ["", " ", "\0", "\n", "a", "a/b", "-x", "%s{0}", "'\"", "*", "é😀‮", "x" * 5000, "@daily", "0" * 64]
NUMBERS = [0, 1, -1, 7, 2**31, 2**53, -(2**53), 2**63, 10**400]
PIECES = [
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b",",
    b":",
    b"\0",
    b"\xff",
    b"\r",
    b"\\ud800",
    b"1e999",
    b"null",
    b"",
]


async def test_each_damaged_line_gets_one_answer_at_most_and_spoils_no_other(warm):
    whole = b'{"jsonrpc": "2.0", "id": 1, "method": "runs.get", "params": {"run": "x"}}'
    async with conversation(warm) as exchange:
        for seed in SEEDS:
            draw = random.Random(seed)
            for _ in range(500):
                line = bytearray(whole)
                for _ in range(draw.randint(1, 3)):
                    start = draw.randrange(len(line) + 1)
                    line[start : start + draw.randrange(6)] = draw.choice(PIECES)
                answers = await exchange(bytes(line))
                assert [each["error"]["code"] == ErrorCode.INTERNAL for each in answers] in ([], [False]), (
                    line
                )


async def test_no_method_fails_at_odd_values_of_the_right_types(app, model):
    model.respond = lambda _: say("Done.")
    shapes = [each for each in declared() if not any(fnmatch(each.method, name) for name in SPARED.split())]
    faults = {}
    async with conversation(app) as exchange:
        for seed in SEEDS:
            draw = random.Random(seed)
            for number, shape in enumerate(shapes):
                if number % 10 == 0:
                    run = await app.ask("Go.")
                    known = {"run": run.id, "chat": run.chat, "folder": str(app.folder)}
                for _ in range(5):
                    params = odd(shape, draw, known)
                    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": shape.method, "params": params})
                    [answer] = await exchange(line.encode(), answered=True)
                    if answer.get("error", {}).get("code") == ErrorCode.INTERNAL:
                        faults[shape.method, answer["error"]["message"][:150]] = line[:300]
    assert faults == {}


@contextlib.asynccontextmanager
async def conversation(app):
    """Gives a function that sends a line, and returns its answers. A `hello` after it marks their end."""
    reader, writer = await connect_or_start(app.paths)
    lines = framing.lines(reader)
    marker = json.dumps({"jsonrpc": "2.0", "id": "end", "method": Hello.method}).encode()

    async def exchange(line, answered=False):
        writer.write(b"%s\n%s\n" % (line, marker))
        answers, ended = [], False
        while not ended or (answered and not answers):
            message = json.loads(await asyncio.wait_for(anext(lines), 30))
            ended |= message.get("id") == "end"
            answers += [message] * (message.get("id", "end") != "end")
        return answers

    with contextlib.closing(writer):
        yield exchange


def odd(shape, draw, known):
    shape = draw.choice(members(shape))
    origin, parts = get_origin(shape), get_args(shape)
    if is_record(shape):
        return {
            name: known[name] if name in known and draw.random() < 0.8 else odd(kind, draw, known)
            for name, kind in fields(shape).items()
            if name != "request_id" and (shape.model_fields[name].is_required() or draw.random() < 0.4)
        }
    if origin is Literal or is_enum(shape):
        return draw.choice(parts or list(shape))
    if origin is dict:
        return {draw.choice(TEXTS): odd(parts[1], draw, known) for _ in range(draw.randrange(3))}
    if origin is tuple:
        return [odd(parts[0], draw, known) for _ in range(draw.randrange(3))]
    choices = {str: TEXTS, int: NUMBERS, float: [*NUMBERS, 1e-300, 1e300], bool: [True, False]}
    return draw.choice([*TEXTS, *NUMBERS, {}, []] if shape is JsonValue else choices.get(shape, [None]))
