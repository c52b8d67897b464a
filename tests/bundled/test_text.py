"""The bundled plugins read a file as the file tools do."""

import pytest

from longwatch.bundled.text import encoding_of
from longwatch.system.files import TextFile

PAGE = '<meta charset="windows-1252"> naïve café\n'


@pytest.mark.parametrize(
    "content",
    [
        *(PAGE.encode(each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        "Příliš žluťoučký kůň úpěl ďábelské ódy.\n".encode("iso-8859-2") * 5,
        "\x1b[1mdéjà vu\x1b[0m, “à côté”\n".encode("cp1252"),
        b"MZ=Mozambique\n",
        b"",
        bytes(range(256)),
    ],
)
def test_both_find_the_same_text(content):
    encoding, file = encoding_of(content), TextFile.decode(content)
    assert (encoding and content.decode(encoding)) == (file and file.text)
