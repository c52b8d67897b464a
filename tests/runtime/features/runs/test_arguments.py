"""What follows `/loop` and `/schedule`."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.errors import UserError
from longwatch.runtime.features.runs.commands import parse_loop
from longwatch.runtime.features.schedules.scheduler import split_cron_and_text

WORDS = ["fix", "it's", "green", "é😀", "-x", "--untilled"]
PROSE = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join)
GAPS = st.sampled_from([" ", "  ", "\n", "\t"])


@given(PROSE, PROSE, st.integers(1, 10_000), st.permutations(range(3)), GAPS)
def test_a_loops_parts_may_come_in_any_order(text, goal, count, order, gap):
    parts = [text, f'--until "{goal}"', f"--iterations={count}"]
    assert parse_loop(gap.join(parts[each] for each in order)) == (text, goal, count)


@given(
    st.lists(st.sampled_from([*WORDS, "--until", "--iterations", "3", "0", "٣", '"', "'"]), max_size=8), GAPS
)
def test_a_loop_is_refused_or_loses_no_word(typed, gap):
    try:
        loop = parse_loop(gap.join(typed))
    except UserError:
        return
    kept = Counter(f"{loop.text} {loop.until or ''}".split())
    assert [kept[word] for word in WORDS] == [typed.count(word) for word in WORDS]


@pytest.mark.parametrize("argument", ["", "--until done", "go --iterations", "go --until a --until b"])
def test_a_loop_that_is_not_whole_is_told_how_to_be_written(argument):
    with pytest.raises(UserError, match="Write it as /loop"):
        parse_loop(argument)


@given(st.sampled_from(["@daily", "30 9 * * mon-fri", '"0 * * * *"', "'*/5 * * * *'"]), GAPS, PROSE)
def test_a_schedules_text_is_all_that_follows_its_times(cron, gap, text):
    assert split_cron_and_text(f"{cron}{gap}{text}") == (cron.strip("\"'"), text)
