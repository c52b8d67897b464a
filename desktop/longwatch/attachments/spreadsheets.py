"""Converts a workbook to a Markdown table for each sheet."""

import datetime
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from longwatch.attachments.conversion import ConversionJob, Converted, Unreadable, markdown_table
from longwatch.core import wording

_SHEET: Final = re.compile(r"xl/worksheets/[^/]+\.xml|content\.xml")
_UNCALCULATED: Final = re.compile(
    rb'(<c r="\w+")(?![^>]* t="str")[^>]*><f\b[^>]*>([^<]+)</f>(?:<v ?/>|<v></v>)?</c>'
)
_ERRORS: Final = {
    re.compile(rb'(<c [^>]*)t="e"'): rb'\1t="str"',
    re.compile(rb'office:string-value="" calcext:value-type="error"'): b"",
}


def convert(job: ConversionJob) -> Converted:
    file, unsaved = _keep_errors_and_formulas(job.source)
    workbook = CalamineWorkbook.from_filelike(file)
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    blocks, count = [], 0
    for index, sheet in enumerate(sheets):
        job.report(index, len(sheets))
        rows = _drop_empty_rows_and_columns(_read_cells(workbook, sheet.name))
        hidden = "" if sheet.visible == SheetVisibleEnum.Visible else " (hidden)"
        blocks += [f"## {sheet.name}{hidden}", *_titles_and_table(rows)]
        count += len(rows)
    summary = f"{wording.count(len(sheets), 'sheet')}, {wording.count(count, 'row')}"
    formulas = wording.count(unsaved, "formula")
    warning = f"It was saved with no value for {formulas}, so the formula itself is shown." if unsaved else ""
    text = "\n\n".join(blocks) if count else ""
    return Converted("sheet", summary, text, media_type=_media_type(file), warning=warning)


def _media_type(file: io.BytesIO) -> str:
    if not file.getvalue().startswith(b"PK"):
        return "application/vnd.ms-excel"
    with zipfile.ZipFile(file) as archive:
        if "mimetype" in archive.namelist():
            return "application/vnd.oasis.opendocument.spreadsheet"
    return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _read_cells(workbook: CalamineWorkbook, sheet: str) -> list[list[str]]:
    try:
        return [[*map(_format_cell, row)] for row in workbook.get_sheet_by_name(sheet).to_python()]
    except CalamineError as error:
        if "Cell limit" not in str(error):
            raise
        raise Unreadable(
            f"spans too many cells in its sheet {sheet}. Clear those far from the data."
        ) from None


def _format_cell(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():  # A spreadsheet shows 15 digits, which hides the noise of 0.1 + 0.2.
            return str(int(value)) if value.is_integer() and abs(value) < 1e16 else f"{value:.15g}"
        case datetime.datetime():
            rounded = value + datetime.timedelta(milliseconds=500 if value.microsecond > 998_000 else 0)
            return rounded.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case datetime.timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case str() if span := re.fullmatch(r"(-?)PT(\d+)H(\d\d)M(\d\d)S", value):  # ODS, from 24 hours on
            return "{}{}:{}:{}".format(*span.groups())
        case _:
            return str(value).strip()


def _drop_empty_rows_and_columns(rows: list[list[str]]) -> list[list[str]]:
    rows = [row for row in rows if any(row)]
    used = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    return [[row[index] for index in used] for row in rows]


def _titles_and_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Render rows as a table. Lone cells above the first real row are titles, and not its header."""
    start = next((index for index, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    titles = ["".join(row) for row in rows[:start]]
    return [*titles, markdown_table(rows[start:]) or "[This sheet is empty.]"]


def _keep_errors_and_formulas(source: Path) -> tuple[io.BytesIO, int]:
    """Make text of the errors and uncalculated formulas that calamine drops. Also counts the latter."""
    original, uncalculated = io.BytesIO(source.read_bytes()), 0
    if not original.getvalue().startswith(b"PK"):
        return original, 0
    with zipfile.ZipFile(original) as archive, zipfile.ZipFile(patched := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if _SHEET.fullmatch(name):
                content, count = _UNCALCULATED.subn(rb'\1 t="str"><v>=\2</v></c>', content)
                uncalculated += count
                for error, text in _ERRORS.items():
                    content = error.sub(text, content)
            copy.writestr(name, content)
    patched.seek(0)
    return patched, uncalculated
