"""Notes across chats, as the agent and the user keep them."""

import asyncio
import shutil
import subprocess

import pytest

from longwatch.rpc.methods.plugins import CallAction
from tests.support.scripted_model import call, say, together

TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def notes(warm):
    (folder := warm.paths.config / "memory").mkdir()
    yield folder
    shutil.rmtree(folder)


def in_projects(notes):
    return {path.name: path.read_text() for path in notes.glob("projects/*/*.md")}


def system(model):
    return model.requests[-1].body["messages"][0]["content"]


async def test_each_tools_call_is_shown_in_words(warm, model, notes):
    model.script(
        call("memory_save", name="tabs", text="likes tabs"),
        call("memory_search", query="indent"),
        call("memory_forget", name="tabs"),
        say("Done."),
    )
    shown = (await warm.cli("chats", "export", (await warm.ask("go", mode="all")).chat)).out
    for line in ("Save note tabs", "Search notes indent", "Delete note tabs"):
        assert f"{line} (ok)" in shown


async def test_a_note_is_saved_found_in_another_chat_and_forgotten(warm, model, notes):
    saved = {"Tea Time": "Assam, at four.", "../../config": "Stays inside.", "..": "No name.", "key": TOKEN}
    model.script(
        together(*(call("memory_save", name=name, text=text) for name, text in saved.items())),
        say("Saved."),
        call("memory_search", query="when is ASSAM?"),
        say("At four."),
        together(call("memory_forget", name="tea time"), call("memory_forget", name="../config.toml")),
        say("Gone."),
    )
    results = await warm.results(await warm.ask("go", mode="all"))
    assert [result.status for result in results] == ["ok", "ok", "error", "error"]
    assert in_projects(notes) == {
        "tea-time.md": "Assam, at four.\n",
        "config.md": "Stays inside.\n",
    }
    [found] = await warm.results(await warm.ask("go", mode="read-only"))
    assert found.text.startswith("## tea-time (for the project work)\nAssam, at four.")
    assert "## tea-time (for the project work)\nAssam, at four." in system(model)
    results = await warm.results(await warm.ask("go", mode="all"))
    assert ([result.status for result in results], [*in_projects(notes)]) == (
        ["ok", "error"],
        ["config.md"],
    )


async def test_a_note_does_not_replace_one_whose_name_differs_by_a_sign(warm, model, notes):
    names = ["C", "C#", "C++", "# Tea"]
    model.script(*(call("memory_save", name=name, text=name) for name in names), say("Saved."))
    await warm.ask("go", mode="all")
    assert {path.stem: path.read_text().strip() for path in notes.rglob("*.md")} == dict(
        zip(["c", "c#", "c++", "tea"], names, strict=True)
    )


async def test_notes_are_read_as_editors_save_them_and_too_many_become_an_index(warm, model, notes):
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        (notes / f"In {encoding}.MD").write_bytes(f"Café\r\n{TOKEN}\r\n".encode(encoding))
    (notes / ".#lock.md").write_text("An editor's own.")
    (notes / "folder.md").mkdir()
    (notes / "broken.md").symlink_to("nowhere")
    model.script(say("Hello."), call("memory_search", query="needle"), say("Hello."))
    await warm.ask("go")
    assert (system(model).count("\nCafé\n[key hidden]"), "editor's own" in system(model)) == (3, False)

    for number in range(300):
        (notes / f"note-{number}.md").write_text("é" * 200)
    (notes / "long.md").write_text("hay\n" * 50_000 + "a needle")
    [found] = await warm.results(await warm.ask("go"))
    index = system(model)[system(model).index("Notes saved") :]
    assert (15_000 < len(index.encode()) <= 16 * 1024, index.endswith("more. Search to find them.]")) == (
        1,
        1,
    )
    assert found.text == "## long (for all chats)\na needle\n[This is only part of the note.]"


async def test_the_user_sees_edits_and_deletes_notes(warm, notes):
    run = await warm.send("/memory add Tea --all-chats")
    await warm.answer(f"Assam. {TOKEN}")
    assert (await warm.wait(run)).result == "Saved tea for all chats. A secret in it was left out."
    assert (await warm.ask("/memory")).result.startswith("For all chats:\n  tea: Assam. [key hidden]\n")

    editing = asyncio.create_task(warm.call(CallAction(action="memory/edit")))
    await warm.answer((await warm.prompt()).options[0].value)
    assert (await warm.prompt()).default == "Assam. [key hidden]"
    (notes / "tea.md").write_text("Sencha.")
    await warm.answer("Oolong.")
    assert (
        await editing
    ).message == "Saved tea-2 for all chats. tea was changed meanwhile, so both are kept."

    run = await warm.send("/memory delete tea")
    await warm.answer("yes")
    await warm.wait(run)
    assert [path.name for path in notes.iterdir()] == ["tea-2.md"]
    assert (await warm.ask("/memory show tea-2")).result == "Oolong."


async def test_a_note_stays_in_its_project_unless_it_is_approved_for_all_chats(warm, model, notes, tmp_path):
    (other := tmp_path / "other" / "work").mkdir(parents=True)
    model.script(
        call("memory_save", name="client", text="ACME"),
        call("memory_save", name="tone", text="Be brief", all_chats=True),
        say("Saved."),
    )
    run = await warm.send("go")
    assert (await warm.answer("always")).title == "Save the note “client” for the project work?"
    approval = await warm.answer("allow")
    assert (approval.title, approval.rule) == ("Save the note “tone” for all chats?", None)
    await warm.wait(run)

    for folder in (str(other), ""):
        model.script(call("memory_search", query="client"), call("memory_forget", name="client"), say("No."))
        await warm.ask("go", folder=folder, mode="all")
        sent = repr(model.requests[-1].body)
        assert ("ACME" in sent, "Be brief" in sent) == (False, True)
    listed = (await warm.ask("/memory", folder=str(other))).result
    assert f"For the project {warm.folder}:\n  client: ACME" in listed

    run = await warm.send("/memory move client")
    await warm.answer("yes")
    assert (await warm.wait(run)).result == "client is now for all chats."
    assert (notes / "client.md").read_text() == "ACME\n"


async def test_a_note_from_a_worktree_belongs_to_the_folder_of_its_chat(app, model):
    git = ["git", "-C", app.folder, "-c", "user.name=T", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    model.script(call("memory_save", name="client", text="ACME"), say("Saved."), say("Hello."))
    await app.ask("go", mode="all", isolated=True)
    await app.ask("go")
    assert "ACME" in system(model)


async def test_a_chat_with_no_folder_shares_its_notes_with_no_other(warm, model, notes):
    model.script(call("memory_save", name="client", text="ACME"), say("Saved."), say("Hi."), say("Hi."))
    first = await warm.ask("go", folder="", mode="all")
    await warm.ask("go", folder="")
    assert "ACME" not in system(model)
    await warm.ask("go", chat=first.chat, folder=None)
    assert "ACME" in system(model)


async def test_a_repositorys_notes_reach_its_subfolders_but_no_repository_inside_it(warm, model):
    for name in (".git", "src", "vendored/.git"):
        (warm.folder / name).mkdir(parents=True)
    model.script(call("memory_save", name="client", text="ACME"), *[say("Done.")] * 3)
    await warm.ask("go", mode="all")
    for name, is_shown in [("src", True), ("vendored", False)]:
        await warm.ask("go", folder=str(warm.folder / name))
        assert ("ACME" in repr(model.requests[-1].body)) == is_shown
