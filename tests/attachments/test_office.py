"""Documents as LibreOffice writes them."""

import openpyxl
import pytest

from longwatch.attachments.conversion import Unreadable
from tests.support import documents
from tests.support.office import save_as


def test_what_libreoffice_saves_is_read_or_refused_with_its_cause(tmp_path, read):
    (tmp_path / "report.docx").write_bytes(documents.report())
    (tmp_path / "ledger.xlsx").write_bytes(documents.ledger())
    (broken := openpyxl.Workbook()).active.append(["Share", "=1/0"])
    broken.save(tmp_path / "broken.xlsx")
    targets = {
        "report.docx": "saved.docx saved.pdf saved.doc saved.odt locked.docx locked.pdf",
        "ledger.xlsx": "saved.xlsx saved.xls saved.ods locked.xlsx locked.xls locked.ods",
        "broken.xlsx": "error.xlsx error.ods",
    }
    save_as(tmp_path, {target: source for source, names in targets.items() for target in names.split()})

    def text(name):
        return read((tmp_path / name).read_bytes()).text

    assert text("saved.docx") == text("report.docx")
    first, second = text("saved.pdf").split("## Page 2")
    assert ("Sales in Zürich rose. A lot." in first, second.strip()) == (True, "The end.")
    assert "• Green\n• Sencha" in first
    for name in ("saved.xlsx", "saved.xls", "saved.ods"):
        assert "| 2024-03-01 | 2024-03-01 09:30:00 | 3 | 0.1 | 0.3 |" in text(name), name
    for name in ("error.xlsx", "error.ods"):
        assert "| Share | #DIV/0! |" in text(name), name
    causes = {"saved.doc": "Word's old format", "saved.odt": "OpenDocument"}
    causes |= {f"locked.{ending}": "password" for ending in ("docx", "pdf", "xlsx", "xls", "ods")}
    for name, cause in causes.items():
        with pytest.raises(Unreadable, match=cause):
            text(name)
