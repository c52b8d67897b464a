from longwatch.rpc.methods.chats import DeleteChat, Fork, SearchChats, Send
from longwatch.rpc.methods.models import GetSpending
from tests.support.scripted_model import say, shell


async def test_a_fork_is_searched_too_and_the_words_of_deleted_chats_are_in_no_file(warm, model):
    def files_with(word):
        files = (path for path in warm.paths.data.rglob("*") if path.is_file())
        return {path.parent.name for path in files if word in path.read_bytes().lower()}

    async def chats_with(query):
        return [chat.id for chat in await warm.call(SearchChats(query=query))]

    model.script(shell("yes zyxxogram | head -20000"), say("A qwibbleton."), say("Two."), say("Three."))
    run = await warm.ask("Find the Vexmordant.", mode="all")
    later = await warm.call(Send(text="And a jubbawock.", chat=run.chat))
    await warm.wait(later.run)
    fork = await warm.call(Fork(chat=run.chat, message=later.after + 1, text="Another."))
    await warm.wait(fork.run)
    assert (await chats_with("qwibb"), await chats_with("jubbawock")) == (
        [fork.chat.id, run.chat],
        [run.chat],
    )
    listed = await warm.cli("chats", "search", "--qwibbleton", "a")
    assert listed.out.count("A «qwibbleton».") == 2
    spending = await warm.call(GetSpending(days=2))
    assert sum(each.usage.tokens for each in spending.spent) >= run.usage.tokens > 0

    await warm.call(DeleteChat(chat=run.chat))
    assert (await chats_with("qwibb"), await chats_with("jubbawock")) == ([fork.chat.id], [])
    assert ("blobs" in files_with(b"zyxxogram"), files_with(b"bbawock")) == (True, set())
    await warm.call(DeleteChat(chat=fork.chat.id))
    assert await chats_with("vexmordant") == []
    assert [files_with(word) for word in (b"xxogram", b"ibbleton", b"xmordant")] == [set()] * 3
    assert await warm.call(GetSpending(days=2)) == spending
