from longwatch.core.invisible_characters import reveal_in_prose
from tests.support.scripted_model import call, say, shell

HIDDEN = "a\u200bb \u202ec \x1b[2K\x9b\x7f\rd"
NAMED = "a⟨U+200B⟩b ⟨U+202E⟩c ⟨U+001B⟩[2K⟨U+009B⟩⟨U+007F⟩⟨U+000D⟩d"


async def test_an_approval_hides_nothing_in_a_command_a_path_or_a_diff(warm, model):
    command = f"echo \\\r\nrm x \\ \n{HIDDEN}" + "\n \t" * 60 + "\necho" + " " * 900 + "fine"
    content = "one\rtwo \\\r\n" + "\n" * 50 + "three\xa0\n"
    model.script(shell(command), call("write", path="a\u200d.txt", content=content), shell(":\n" * 200))
    await warm.send("go", mode="ask")

    async def shown():
        await warm.prompt()
        listed = (await warm.cli("inbox")).out
        await warm.answer("deny")
        return listed

    listed = await shown()
    lines = ["echo \\⟨U+000D⟩", "rm x \\⟨U+0020⟩", NAMED, "⟨60 blank lines⟩", "echo ⟨900 blanks⟩ fine"]
    assert "\n    ".join(lines) in listed
    assert "more than fits" not in listed
    listed = await shown()
    assert "a⟨U+200D⟩.txt" in listed
    assert "+one⟨U+000D⟩two \\⟨U+000D⟩\n    +⟨50 blank lines⟩\n    +three⟨U+00A0⟩\n" in listed
    assert "\nThere is more than fits. Scroll up " in await shown()


async def test_a_line_end_in_a_file_name_splits_no_line_of_an_approval(warm, model):
    model.script(call("write", path="a\nb.txt", content="x"))
    await warm.send("go", mode="ask")
    await warm.prompt()
    listed = (await warm.cli("inbox")).out
    assert (listed.count("a⟨U+000A⟩b.txt"), listed.count("b.txt")) == (4, 4)


async def test_through_a_pipe_what_people_read_is_revealed_and_data_is_exact(warm, model):
    model.script(call("write", path="\u202e.txt", content=f"{HIDDEN}\n"), say(HIDDEN))
    asked = await warm.cli("ask", "--mode", "all", "go \x1b[31m")
    assert (asked.out, "⟨U+202E⟩.txt" in asked.err) == (f"{HIDDEN}\n", True)
    run = (await warm.cli("runs", "--json")).json[0]
    assert run["result"] == HIDDEN
    for verb in ("show", "wait"):
        shown = (await warm.cli("runs", verb, run["id"])).out
        assert ("go ⟨U+001B⟩[31m" in shown, shown.endswith(f"\n{HIDDEN}\n")) == (True, True)
    assert "⟨U+202E⟩.txt" in (await warm.cli("runs", "timeline", run["id"])).out
    for words in (["runs"], ["chats"]):
        assert "go ⟨U+001B⟩[31m" in (await warm.cli(*words)).out
    assert f"+{HIDDEN}\n" in (await warm.cli("runs", "diff", run["id"])).out
    assert HIDDEN.partition("\r")[0] in (await warm.cli("chats", "export", run["chat"])).out


def test_prose_keeps_its_emoji_and_joiners():
    writing = "❤\ufe0f 👩\u200d💻 1\ufe0f\u20e3 \u0645\u06cc\u200c\u0631\u0648\u0645 10\xa0km"
    assert reveal_in_prose(f"{writing}\r\na\u200db") == f"{writing}\na⟨U+200D⟩b"
