"""Detects a file's format from its content and calls its reader. Also the conversion child's entry point."""

import dataclasses
import json
import re
import signal
import sys
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Final

from longwatch.attachments import text
from longwatch.attachments.conversion import LOCKED, ConversionJob, Converted, Unreadable
from longwatch.core import wording
from longwatch.core.limits import CONVERSION_SECONDS, FILE_BYTES, KIB, UNPACKED_BYTES

SOURCE: Final = "source"
_RESULT: Final = "result.json"
_TEXT: Final = "text"
_HEAD_BYTES: Final = KIB
_TRIVIAL_BYTES: Final = 256 * KIB
_SIGNATURES: Final = {
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM.{8}..\0\0.\0\0\0|II[*+]\0|MM\0[*+]",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    # Readers take a little rubbish before the header. A text that only mentions one has no object after it.
    "pdf": rb"\s*%PDF-|.*%PDF-\d\.\d\s*[\r\n]%[\x80-\xff]",
}
_ARCHIVE: Final = "is an archive. Unpack it, and attach the files or their folder."
_UNSUPPORTED: Final = {
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": _ARCHIVE,
    rb"\0...ftyp(hei[cx]|mif1|avif)": "is a HEIC or AVIF image, which is not supported. Save it as JPEG.",
    rb"\0...ftyp|ID3[\2-\4]|OggS\0|fLaC\0|RIFF....(WAVE|AVI)|\x1aE\xdf\xa3": (
        "is audio or video, which is not supported."
    ),
    rb"\{\\rtf": "is an RTF document, which is not supported. Save it as DOCX or PDF.",
}
_MAIN_PARTS: Final = {
    r"word/document\d*\.xml": "document",
    r"xl/workbook\.(xml|bin)": "sheet",
    r"ppt/presentation\.xml": "slides",
}
# A FILEPASS record after the workbook's BOF. calamine takes such a file for one of no known format.
_LOCKED_WORKBOOK: Final = rb"\x09\x08\x10\0\0\x06\x05\0.{12}(\x86\0\0\0)?\x2f\0"
_OLE_STREAMS: Final = {
    "EncryptedPackage": LOCKED,
    "WordDocument": "is in Word's old format, which is not supported. Save it as DOCX or PDF.",
    "PowerPoint Document": "is in PowerPoint's old format, which is not supported. Save it as PPTX or PDF.",
}


def convert(job: ConversionJob) -> Converted:
    """Convert a file of any supported format. Raises Unreadable."""
    try:
        converted = _import_converter(_detect_or_refuse_format(job))(job)
    except Unreadable:
        raise
    except MemoryError:
        raise Unreadable("needs more memory to read than there is. Split it into smaller files.") from None
    except BaseException as error:  # noqa: BLE001 - a panic in a Rust library is no Exception
        cause = wording.one_line(str(error).replace(str(job.source), "the file"), 100) or type(error).__name__
        raise Unreadable(f"is damaged and cannot be read ({cause.rstrip('.')}). Save it again.") from None
    if not (converted.text.strip() or converted.images):
        raise Unreadable(f"is empty: it holds no text. {converted.warning}".strip())
    if len(converted.text.encode(errors="replace")) > FILE_BYTES:
        raise Unreadable(f"holds over {wording.size(FILE_BYTES)} of text. Split it into smaller files.")
    return converted


def is_trivial(job: ConversionJob) -> bool:
    """Whether the file is short plain text, for which starting a process would take most of the time."""
    if job.source.stat().st_size > _TRIVIAL_BYTES:
        return False
    content = job.source.read_bytes()
    return not _format_by_signature(content[:_HEAD_BYTES]) and text.is_plain_utf8(content, job)


def _import_converter(kind: str) -> Callable[[ConversionJob], Converted]:
    match kind:
        case "image":
            from longwatch.attachments.images import convert
        case "pdf":
            from longwatch.attachments.pdf import convert
        case "document":
            from longwatch.attachments.word import convert
        case "sheet":
            from longwatch.attachments.spreadsheets import convert
        case "slides":
            from longwatch.attachments.slides import convert
        case _:
            from longwatch.attachments.text import convert
    return convert


def _format_by_signature(head: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def _detect_or_refuse_format(job: ConversionJob) -> str:
    with job.source.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    for start, refusal in _UNSUPPORTED.items():
        if re.match(start, head, re.DOTALL):
            raise Unreadable(refusal)
    if (kind := _format_by_signature(head)) == "zip":
        return _detect_or_refuse_zip(job)
    return _detect_or_refuse_ole(job) if kind == "ole" else kind or "text"


def _detect_or_refuse_zip(job: ConversionJob) -> str:
    with zipfile.ZipFile(job.source) as archive:
        parts, names = archive.infolist(), archive.namelist()
        if sum(part.file_size for part in parts) > UNPACKED_BYTES:
            raise Unreadable(f"is over the limit of {wording.size(UNPACKED_BYTES)} when it is unpacked.")
        if any(part.flag_bits & 1 for part in parts):
            raise Unreadable(LOCKED)
        for main, kind in _MAIN_PARTS.items():
            if any(re.fullmatch(main, name, re.IGNORECASE) for name in names):
                return kind
        if not {"mimetype", "META-INF/manifest.xml"} <= set(names):
            raise Unreadable(_ARCHIVE)
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise Unreadable(LOCKED)
        if b"spreadsheet" in archive.read("mimetype"):
            return "sheet"
    raise Unreadable(
        "is OpenDocument, of which only spreadsheets are supported. Save it as DOCX, PPTX or PDF."
    )


def _detect_or_refuse_ole(job: ConversionJob) -> str:
    content = job.source.read_bytes()

    def has_stream(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in content

    # A document can embed a workbook, and a workbook a document. Only the ending tells those apart.
    is_workbook = has_stream("Workbook") or has_stream("Book")
    for stream, refusal in _OLE_STREAMS.items():
        if has_stream(stream) and not (is_workbook and job.ending == ".xls"):
            raise Unreadable(refusal)
    if is_workbook and re.search(_LOCKED_WORKBOOK, content, re.DOTALL):
        raise Unreadable(LOCKED)
    if is_workbook:
        return "sheet"
    raise Unreadable("is damaged, or an Office file of a kind that is not supported. Save it as PDF.")


def run_conversion_child(folder: str, ending: str) -> None:
    """Run `longwatch --convert`: print `DONE TOTAL` lines, and leave the result as files in the folder."""
    warnings.simplefilter("ignore")
    if sys.platform != "win32":
        signal.alarm(2 * CONVERSION_SECONDS)  # In case the runtime dies and cannot end us.
    job = ConversionJob(
        Path(folder, SOURCE), ending, Path(folder), lambda done, total: print(done, total, flush=True)
    )
    result: str | dict[str, object]
    try:
        converted = convert(job)
        (job.folder / _TEXT).write_bytes(converted.text.encode(errors="replace"))
        result = dataclasses.asdict(converted) | {"text": ""}
    except Unreadable as error:
        result = str(error)
    (job.folder / _RESULT).write_text(json.dumps(result))


def read_child_result(folder: Path) -> Converted:
    """Return what the conversion child left in the folder, or raise its Unreadable."""
    result = json.loads((folder / _RESULT).read_bytes())
    if isinstance(result, str):
        raise Unreadable(result)
    return Converted(**result | {"text": (folder / _TEXT).read_bytes().decode()})
