from tests.public.surface import offered, pinned


def test_all_that_was_public_is_still_offered():
    assert sorted(pinned() - offered()) == [], "Programs rely on these. See docs/compatibility.md."


def test_nothing_becomes_public_unnoticed():
    assert sorted(offered() - pinned()) == [], "To keep these for ever: python -m tests.public.surface"
