import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longwatch.core.messages import UserMessage
from longwatch.core.search import SnippetFinder, index_words, occurrences, query_phrases
from longwatch.rpc.methods.chats import SearchChats
from longwatch.runtime.features.chats.service import ChatSearch
from longwatch.store.store import Store
from tests.support.past import write_chat


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with contextlib.closing(Store(tmp_path_factory.mktemp("search"), lambda _: None, str)) as store:
        yield store


@contextlib.contextmanager
def taken_back(store):
    with contextlib.suppress(InterruptedError), store.transaction():
        yield
        raise InterruptedError


def marked(store, query, **more):
    found = ChatSearch(store).search(SearchChats(query=query, **more))
    return [snippet.match for chat in found for snippet in chat.snippets]


def test_a_query_is_text_whatever_its_punctuation_case_accents_or_script(store):
    texts = [
        "Call foo.bar() in C++, not in C#.",
        "bar comes before foo, and cats chase mice",
        'She said "yes" --force NEAR(x) col:umn 🎉',
        "Grüße aus dem Cafe\u0301, ΟΔΌΣ, ｆｕｌｌ",  # noqa: RUF001
        "我的猫在东京。ガスと東京タワー iPhone用",
        "किताब पढ़ो 서울에서",
    ]
    expected = {
        "foo.bar()": ["foo.bar"],
        "foo bar": ["foo", "foo.bar"],
        "c++": ["C++"],
        "C#": ["C#"],
        "foo AND": ["foo, and"],
        "foo OR mice": [],
        '"yes': ["yes"],
        "-force": ["force"],
        "NEAR(x": ["NEAR(x"],
        "col:umn": ["col:umn"],
        "🎉": ["🎉"],
        "cats cha": ["cats cha"],
        "hase": [],
        "GRUSSE": ["Grüße"],
        "café": ["Café"],
        "οδος": ["ΟΔΌΣ"],
        "full": ["ｆｕｌｌ"],  # noqa: RUF001
        "猫": ["猫"],
        "東京": ["東京"],
        "京東": [],
        "ガス": ["ガス"],
        "カス": [],
        "iphone": ["iPhone"],
        "किताब": ["किताब"],
        "서울": ["서울"],
        '* " ^ \0': [],
    }
    with taken_back(store):
        write_chat(store, "a", texts)
        assert {query: marked(store, query) for query in expected} == expected
    assert marked(store, "foo") == [], "The index is taken back with the events."


ODD = st.text(st.sampled_from("ab \"'*-+#:^(){}.,_`[]|\n\0ßİé\u0301猫がｶﾞ🎉…½") | st.characters(codec="utf-8"))


@settings(max_examples=150)
@given(text=ODD, query=ODD, ends=st.tuples(st.integers(0, 4), st.integers(1, 4)))
def test_no_query_fails_and_a_message_is_found_by_any_run_of_its_words(store, text, query, ends):
    run = " ".join(text.split()[ends[0] :][: ends[1]])
    with taken_back(store):
        write_chat(store, "a", [text, text])
        assert len(marked(store, query)) <= 2
        assert [bool(match) for match in marked(store, run)] == [True, True] * bool(index_words(run))
    assert all(0 <= at.start < at.stop <= len(text) for at in occurrences(run, text))


def test_chats_come_newest_first_with_a_few_snippets_and_a_title_is_found_as_it_is_now(store):
    with taken_back(store):
        write_chat(store, "old", ["word " * 50 + "tea" + " word" * 50], "Kettle")
        write_chat(store, "new", ["tea"] * 9)
        new, old = ChatSearch(store).search(SearchChats(query="tea"))
        assert ([each.number for each in new.snippets], old.title) == ([9, 8, 7], "Kettle")
        assert old.snippets[0].text == f"…{'word ' * 8}tea{' word' * 20}…"
        assert len(marked(store, "tea", limit=1)) == 3

        store.journal.append("old", None, UserMessage(text="unseen", author="longwatch"))
        store.chats.put(store.chats.get("old").but(title="Pot"))
        found = [
            len(ChatSearch(store).search(SearchChats(query=each))) for each in ("pot", "kettle", "unseen")
        ]
        assert found == [1, 0, 0]


def test_a_reply_is_quoted_as_it_is_shown_and_the_users_words_as_they_were_typed(store):
    shown = {
        "## Tea\n\n> - **Hot** _or_ ***very*** ~~cold~~\n\n---\n* [x] done": "Tea Hot or very cold done",
        "[**Tea**](https://a.example/x_(y) 'z') and ![a `pot`](p.png)": "Tea and a pot",
        "| Tea | Cups |\n|:--|--:|\n| **green** | 2 |": "Tea · Cups · green · 2",
        "Tea `a*b*` ``c`d`` \\*e\\*": "Tea a*b* c`d *e*",
        "Tea\n```sh\nls **/*.py # _x_\n- y\n```\n**end**": "Tea ls **/*.py # _x_ - y end",
        "Tea a_b_c 2 * 3 * 4 x[0] a | b #1 **open": "Tea a_b_c 2 * 3 * 4 x[0] a | b #1 **open",
        "See [this](https://tea.example)": "See [this](https://tea.example)",
    }
    for written, expected in shown.items():
        with taken_back(store):
            write_chat(store, "a", ["**Tea**?", written])
            [chat] = ChatSearch(store).search(SearchChats(query="tea"))
            assert [each.text for each in chat.snippets] == [expected, "**Tea**?"]


def test_a_match_is_marked_wherever_it_stands_in_a_long_message():
    for query, match in (("cafe noir", "Café noir"), ("a.b", f"a{'-' * 30}b"), ("東京", "東京")):
        snipper = SnippetFinder(query_phrases(query))
        for length in range(560, 620):
            snippet = snipper.snippet(1, f"cafe {'é' * length}\n{match}  after")
            assert (snippet.before[-2:], snippet.match, snippet.after) == ("é ", match, " after")


def test_occurrences_are_placed_in_the_text_as_it_was_written():
    text = "Straße, STRASSE, cafe\u0301s"
    found = [text[at.start : at.stop] for sought in ("sse", "CAFÉ") for at in occurrences(sought, text)]
    assert found == ["ße", "SSE", "cafe\u0301"]
