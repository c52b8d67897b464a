import pytest

from longwatch.core.errors import UserError
from longwatch.system.walk import glob_matcher

FILES = ["docs/a.md", "src/a.md", "src/a.py", "src/a.txt", "tests/deep/b.py", "{odd"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.{md,txt}", ["docs/a.md", "src/a.md", "src/a.txt"]),
        ("./{src,tests}/**/*.{py,md}", ["src/a.md", "src/a.py", "tests/deep/b.py"]),
        ("{docs/*,src/*.{py,txt}}", ["docs/a.md", "src/a.py", "src/a.txt"]),
        ("{odd", ["{odd"]),
    ],
)
def test_every_pair_of_braces_in_a_glob_offers_its_choices(glob, found):
    assert [*filter(glob_matcher(glob), FILES)] == found


@pytest.mark.parametrize("glob", ["[z-a]", "a\\", "{a,b}" * 40])
def test_a_glob_that_cannot_be_used_is_refused_in_words(glob):
    with pytest.raises(UserError, match="glob"):
        glob_matcher(glob)
