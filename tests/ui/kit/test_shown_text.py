"""Text from outside, as it is highlighted, numbered and named for display."""

import pytest

from longwatch.ui.kit.display_text import count_added_and_removed, diff_lines
from longwatch.ui.kit.save_file import safe_file_name
from longwatch.ui.kit.syntax_highlighting import highlight, text_of


@pytest.mark.parametrize("language", ["python", "js", "console", "yaml", "html", "no-such-language", ""])
def test_highlighting_keeps_the_text(language):
    code = "\n$ a = `b` /* 😀\r\n\t<c d='e'>\n\n"
    assert text_of(highlight(code, language, "/*\n")) == code


def test_a_diff_is_numbered_even_where_its_lines_look_like_headers():
    diff = "--- a/x\n+++ b/x\n@@ -7,2 +7,2 @@\n--- old\n+++ new\n same\n@@ -20 +20,0 @@\n-gone\n"
    assert diff_lines(diff) == [
        ("-", 7, "-- old"),
        ("+", 7, "++ new"),
        (" ", 8, "same"),
        ("@", None, "⋯"),
        ("-", 20, "gone"),
    ]
    assert count_added_and_removed(diff) == (1, 2)


@pytest.mark.parametrize(
    ("given", "suggested"),
    [
        ("../../.bashrc", "bashrc.txt"),
        ("C:\\Users\\a\\b.log", "b.log"),
        ("a\N{RIGHT-TO-LEFT OVERRIDE}txt.exe", "a_txt.exe"),
        ("..", "file.txt"),
    ],
)
def test_a_servers_file_name_leads_nowhere_and_hides_nothing(given, suggested):
    assert safe_file_name(given, "text/plain") == suggested
