"""From a client's file to the model's request, through the real runtime."""

import asyncio
import base64
import contextlib
import hashlib
import json
import re
import sqlite3

import pytest
from PIL import Image

from longwatch.core.access import Level
from longwatch.core.chats import ChatOptions
from longwatch.core.errors import UserError
from longwatch.core.events import Note
from longwatch.core.messages import UserMessage
from longwatch.core.runs import Delivery
from longwatch.rpc.attachment_upload import Pasted, attach, whole_text
from longwatch.rpc.methods.attachments import AddAttachment, GetAttachment, RemoveAttachment, Upload
from longwatch.rpc.methods.chats import Complete, DeleteChat, Fork, Send
from longwatch.rpc.methods.runs import SteerRun
from longwatch.rpc.methods.settings import GetSettings
from longwatch.rpc.reconnecting_link import Link
from tests.support import documents
from tests.support.app import command_of
from tests.support.scripted_model import APIS, call, fail, hang, say
from tests.support.waiting import until


def note(text="Milk is out."):
    return Pasted("note.txt", text.encode())


async def send(app, text, *attachments, chat=None, **options):
    options = ChatOptions(folder=str(app.folder), **options)
    ids = tuple(each.id for each in attachments)
    return (await app.call(Send(text=text, attachments=ids, chat=chat, options=options))).run


def asked(model, number=-1):
    return json.dumps(model.requests[number].body, ensure_ascii=False)


async def test_a_message_of_only_files_outlives_them_and_a_fork_keeps_or_changes_them(warm, model, link):
    (file := warm.folder / "tea.txt").write_text("Oolong, twice.")
    text, image = await attach(link, file), await attach(link, Pasted("red.png", documents.picture()))
    file.unlink()
    assert (text.kind, text.size, text.summary, text.tokens) == ("text", 14, "1 line", 4)
    assert (await link.read_blob(image.thumbnail)).startswith(b"\x89PNG")

    model.script(*[say("Seen.")] * 3)
    run = await warm.wait(await send(warm, "", text, image))
    assert (run.title, run.result) == ("tea.txt, red.png", "Seen.")
    assert "Oolong, twice." in asked(model)
    assert base64.b64encode(documents.picture()).decode() in asked(model)
    with pytest.raises(UserError, match="no longer there"):
        await send(warm, "Again", text)

    number = [*map(type, await warm.events(run))].index(UserMessage) + 1
    kept = await warm.wait((await link.call(Fork(chat=run.chat, message=number, text="Hm"))).run)
    assert "Oolong" in asked(model)
    ids = image.id, (await attach(link, note())).id
    changed = await warm.wait(
        (await link.call(Fork(chat=run.chat, message=number, text="", attachments=ids))).run
    )
    assert ["Oolong" in asked(model), "Milk" in asked(model), "image/png" in asked(model)] == [
        False,
        True,
        True,
    ]

    (file := warm.folder / "same.txt").write_text("Oolong, twice.")
    same = await attach(link, file)
    for each in (run, kept, changed):
        await link.call(DeleteChat(chat=each.chat))
    assert await whole_text(link, same) == "Oolong, twice."
    await link.call(RemoveAttachment(id=same.id))
    assert not (warm.paths.data / "blobs" / same.whole.hash).exists()


async def test_staged_and_waiting_attachments_survive_a_crash(app, model):
    link = Link(app.paths)
    model.script(hang(), say("One."), say("Two."))
    run = await app.send("Work")
    await model.reached(step=1)
    staged, steering, queued = [
        await attach(link, note(text)) for text in ("Staged.", "Steering.", "Queued.")
    ]
    await link.call(SteerRun(run=run.id, text="", attachments=(steering.id,)))
    await link.call(Send(text="Next", chat=run.chat, attachments=(queued.id,), delivery=Delivery.QUEUE))
    old = await attach(link, note("Old."))
    await link.close()
    await app.kill()
    with contextlib.closing(sqlite3.connect(app.paths.data / "journal.sqlite")) as database, database:
        database.execute("UPDATE staged SET at = at - 8 * 24 * 3600 WHERE id = ?", [old.id])
    assert await app.call(GetAttachment(id=staged.id)) == staged
    assert not (app.paths.data / "blobs" / old.whole.hash).exists()
    await model.reached(step=3)
    assert ["Steering." in asked(model, 1), "Queued." in asked(model, 1)] == [True, False]
    assert "Queued." in asked(model, 2)


async def test_a_long_text_gives_its_start_and_the_model_searches_the_rest_unasked(warm, model, link):
    lines = "\n".join(f"entry {number}" for number in range(200_000))
    long, short = await attach(link, Pasted("long.log", lines.encode())), await attach(link, note())
    path = str(warm.paths.data / "blobs" / hashlib.sha256(lines.encode()).hexdigest())
    too_long = fail(400, "This model's maximum context length is 8192 tokens.")
    model.script(too_long, call("grep", pattern="y 199999", path=path), say("Found."))
    run = await warm.wait(await send(warm, "Look", long, short))

    assert len(asked(model, 1)) * 2 < len(asked(model, 0)) < 32768 * 3
    last, line = re.search(r"entry (\d+)\\n\[That is only the start.*?line (\d+)", asked(model, 1)).groups()
    assert int(line) == int(last) + 2
    assert all(each in asked(model, 1) for each in (path, "Milk is out."))
    assert (await warm.results(run))[0].text.endswith(":200000:entry 199999")
    assert ["only a part of long.log" in each.text for each in await warm.events(run, Note)] == [True]


async def test_a_pdf_goes_as_it_is_only_to_a_model_that_takes_it(warm, model, link):
    warm.configure(
        "\n".join(f'[providers.{api}]\napi = "{api}"\nbase_url = "{model.url_for(api)}"' for api in APIS)
    )
    manual = await attach(link, Pasted("manual.pdf", documents.pdf(2)))
    model.respond = lambda _: say("Read.")
    chat = (await warm.wait(await send(warm, "Read it", manual))).chat

    def forms():
        return "application/pdf" in asked(model), "page 2 is about tea" in asked(model)

    assert forms() == (False, True)
    for name in (
        "anthropic/claude-sonnet-4-5",
        "google/gemini-2.5-pro",
        "openai/gpt-5",
        "openai-responses/gpt-5",
    ):
        assert (await warm.ask("Again", chat=chat, model=name)).result == "Read."
        assert forms() == (True, False)
    model.script(fail(400, "The PDF specified was not valid."))
    assert (await warm.ask("Again", chat=chat, model="openai/gpt-4o")).result == "Read."
    assert forms() == (False, True)


async def test_an_attached_folder_is_listed_and_can_be_read_in_that_chat_alone(warm, model, link, tmp_path):
    (other := tmp_path / "other").mkdir()
    for name, text in {".gitignore": "*.log", "a.txt": "Alpha", "b.log": "", ".env": "Hush"}.items():
        (other / name).write_text(text)
    warm.configure('[[permissions.rules]]\naction = "deny"\npath = ".env"')
    folder = await attach(link, other)
    assert (folder.kind, "b.log" in folder.text, "a.txt" in folder.text) == ("folder", False, True)

    reading = call("read", path=str(other / "a.txt"))
    model.script(
        reading, call("read", path=str(other / ".env")), call("write", path=str(other / "c"), content="")
    )
    run = await send(warm, "Look", folder, mode="all")
    assert (await warm.prompt()).origin == "write"
    assert [(each.status, "Alpha" in each.text) for each in await warm.results(run)] == [
        ("ok", True),
        ("denied", False),
    ]
    model.script(say("No."), reading)
    await warm.answer("deny")
    await warm.wait(run)
    await warm.send("Look")
    assert (await warm.prompt()).origin == "read"

    member = Link(warm.paths, access=Level.MEMBER)
    with pytest.raises(UserError, match="other by its path needs owner access"):
        await attach(member, other)
    await member.close()


async def test_an_at_sign_attaches_and_completes_only_what_read_would_not_ask_about(warm, model, tmp_path):
    (warm.folder / "docs").mkdir()
    files = {
        "docs/my plan.md": "Plan A",
        "docs/old.log": "",
        "tea.txt": "Assam",
        "property": "Deco",
        "key.pem": "Hush",
    }
    for name, text in (files | {".gitignore": "*.log", "../out.txt": "Hush"}).items():
        (warm.folder / name).write_text(text)
    (warm.folder / "link").symlink_to(tmp_path)
    warm.configure('[[permissions.rules]]\naction = "ask"\npath = "*.pem"')

    async def offered(text):
        found = await warm.call(Complete(text=text, folder=str(warm.folder)))
        return [text[: found.start] + each.value for each in found.options]

    assert await offered("See @do") == ["See @docs/"]
    assert (
        await offered("@pla")
        == await offered("@docs/")
        == await offered('@"docs/my p')
        == ['@"docs/my plan.md" ']
    )
    assert [await offered(text) for text in ("@key", "@../", "@link/", "me@tea", "@/")] == [[]] * 5

    model.script(say("Seen."))
    text = 'See @tea.txt, @"docs/my plan.md" (@docs/) me@tea.txt @nobody `@property`'
    text += " @key.pem @../out.txt @link/out.txt"
    attached = (await warm.events(await warm.ask(text), UserMessage))[1].attachments
    assert [(each.name, each.kind) for each in attached if not each.error] == [
        ("tea.txt", "text"), ("docs/my plan.md", "text"), ("docs/", "folder")
    ]  # fmt: skip
    assert [each.name for each in attached if each.error] == ["key.pem", "../out.txt", "link/out.txt"]
    assert [word in asked(model) for word in ("Assam", "Plan A", "Hush", "Deco")] == [
        True,
        True,
        False,
        False,
    ]


async def test_a_cancelled_attachment_leaves_nothing_behind(warm, link):
    def cancel(progress):
        if progress.message != "Copying":
            work.cancel()

    work = asyncio.create_task(attach(link, Pasted("long.html", b"<p>tea</p>" * 2_000_000), cancel))
    with pytest.raises(asyncio.CancelledError):
        await work
    await until(lambda: not [*warm.paths.uploads.iterdir()])
    assert not [each for each in (await warm.process()).children() if "--convert" in command_of(each)]


async def test_pieces_may_come_twice_but_not_with_a_gap_and_a_message_takes_a_hundred_files(warm, link):
    for offset, piece in [(0, b"ab"), (2, b"cd"), (2, b"cd")]:
        await link.call(Upload(id="a" * 12, offset=offset, base64=base64.b64encode(piece).decode()))
    refusals = {
        "piece of the file is missing": Upload(id="a" * 12, offset=5, base64="YQ=="),
        "Nothing was uploaded for b": AddAttachment(id="b" * 12, name="b"),
        "own config or data": AddAttachment(id="b" * 12, name="b", path=str(warm.paths.config_file)),
        "101 files": Send(text="", attachments=tuple(map(str, range(101)))),
    }
    for cause, request in refusals.items():
        with pytest.raises(UserError, match=cause):
            await link.call(request)

    async def staged():
        return (await link.call(AddAttachment(id="a" * 12, name="a"))).attachment

    assert (await until(staged)).text == "abcd"


async def test_a_key_in_a_file_is_neither_stored_nor_sent(warm, link):
    key = "tea-0123456789abcdef0123456789"
    warm.configure(f'[mcp.shop]\ncommand = "shop"\nenabled = false\nenv = {{ SHOP_TOKEN = "{key}" }}')
    await link.call(GetSettings())
    staged = await attach(link, Pasted(".env", f"TOKEN={key}".encode()))
    assert (key in await whole_text(link, staged), staged.files) == (False, ())


async def test_images_beyond_the_models_room_are_left_for_it_to_read(warm, model, link):
    pages = [Image.new("RGB", (8, 8), (shade, 0, 0)) for shade in range(12)]
    scan = await attach(
        link, Pasted("fax.tif", documents.picture("TIFF", save_all=True, append_images=pages))
    )
    model.script(say("Seen."))
    await warm.wait(await send(warm, "Look", scan))
    assert asked(model).count("data:image/png") == 10
    assert f"no room for 3 images of it. Use read to see each: {warm.paths.data}" in asked(model)


async def test_commands_and_plain_chat_types_refuse_attachments_which_then_stay(plugins, warm, link):
    body = "@plugin.chat_type('{0}', attachments={1})\ndef {0}(ctx, messages):\n"
    body += "    return messages[-1].attachments[0].text[-4:]\n"
    await plugins.add("kinds", body.format("plain", False) + body.format("rich", True))
    staged = await attach(link, note("x" * 5000 + "tail"))
    with pytest.raises(UserError, match="A command takes no attachments"):
        await send(warm, "/usage", staged)
    with pytest.raises(UserError, match="plain takes no attachments"):
        await send(warm, "Hi", staged, type="kinds/plain")
    assert (await warm.wait(await send(warm, "Hi", staged, type="kinds/rich"))).result == "tail"


async def test_the_command_line_extracts_attaches_and_names_every_file_that_fails(warm, model):
    (warm.folder / "report.docx").write_bytes(documents.report())
    (warm.folder / "red.png").write_bytes(documents.picture())
    (warm.folder / "empty.txt").touch()
    with (warm.folder / "huge.txt").open("wb") as file:
        file.truncate(100 * 2**20 + 1)
    (warm.folder / "link").symlink_to("report.docx")
    assert (await warm.cli("extract", "link")).out.startswith("# Tea report\n")

    done = await warm.cli("run", "Go", *(f"--attach={name}.txt" for name in ("empty", "huge", "gone")))
    assert (done.code, [line.split(".txt ")[1][:14] for line in done.err.splitlines()]) == (
        1, ["is empty.", "is over the li", "cannot be read"]
    )  # fmt: skip

    model.pages["/v1/models"] = {"data": [{"id": "blind", "architecture": {"input_modalities": ["text"]}}]}
    model.script(say("Dark."))
    done = await warm.cli("ask", "", "--attach", "red.png", "--model", "test/blind")
    assert (done.out, "test/blind cannot see images" in done.err) == ("Dark.\n", True)
    assert "cannot see was left out" in asked(model)

    model.script(say("Read."))
    run = await warm.ask("See @report.docx and @empty.txt")
    exported = (await warm.cli("chats", "export", run.chat)).out
    assert "Attached: report.docx\n\nNot attached: empty.txt\n\n```\nempty.txt is empty." in exported
