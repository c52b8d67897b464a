"""Converts a PDF to text by page, with its scanned pages as images."""

import re
from contextlib import closing
from typing import Final

import pypdfium2 as pdfium
from PIL.Image import Image
from pypdfium2 import raw

from longwatch.attachments import images
from longwatch.attachments.conversion import LOCKED, ConversionJob, Converted, Unreadable
from longwatch.core import wording

_NATIVE_PAGES: Final = 100
"""The most pages that every provider takes in a PDF."""
_SCAN_SIDE: Final = 1600
_PREVIEW_SIDE: Final = 512
_STAMP_CHARACTERS: Final = 100
"""A scan can have this much real text, such as a page number or the scanner's mark."""


def convert(job: ConversionJob) -> Converted:
    try:
        document = pdfium.PdfDocument(job.source)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(LOCKED) from None
        raise
    document.init_forms()
    count, blocks, scans, unshown, has_text = len(document), [], list[str](), 0, False
    for index in range(count):
        job.report(index, count)
        with closing(document[index]) as page:
            text = "\n".join(filter(None, [_page_text(page), *_form_field_lines(document, page)]))
            has_text |= bool(text)
            if _is_scan(page, text) and len(scans) < images.MOST_PAGES:
                scans.append(images.save_image(_render_page(page, _SCAN_SIDE), job, f"page{index}"))
                text += f"\n[This page is a picture: image {len(scans)} of this file.]"
            elif _is_scan(page, text):
                unshown += 1
                text += "\n[This page is a picture, and was left out.]"
        blocks.append(f"## Page {index + 1}\n\n{text.strip() or '[This page is blank.]'}")
    if not (has_text or scans):
        raise Unreadable("is empty: its pages are blank.")
    # One that opens without a password can still be encrypted, and providers refuse that.
    is_native = count <= _NATIVE_PAGES and raw.FPDF_GetSecurityHandlerRevision(document) == -1
    warning = f"Only the first {len(scans)} of its scanned pages are shown. Split it for the rest."
    return Converted(
        "pdf",
        wording.count(count, "page") + (f", {len(scans) + unshown:,} scanned" if scans else ""),
        "\n\n".join(blocks),
        scans,
        images.save_thumbnail(_render_page(document[0], _PREVIEW_SIDE), job),
        "application/pdf",
        count if is_native else 0,
        warning if unshown else "",
    )


def _page_text(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        # PDFium marks a hyphen at the end of a line, and drops the line break.
        text = re.sub("[\x02\ufffe]", "-", layer.get_text_bounded())
    # Word draws its bullets in a font of symbols, whose private code points mean nothing elsewhere.
    text = re.sub("(?m)^[\uf0b7\uf0a7]", "•", text)
    return "\n".join(map(str.rstrip, text.splitlines())).strip()


def _form_field_lines(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> list[str]:
    """List the values typed into a page's form, which are no part of its text."""
    lines = []
    for index in range(raw.FPDFPage_GetAnnotCount(page) if document.formenv else 0):
        field, name_and_value = raw.FPDFPage_GetAnnot(page, index), []
        for get in (raw.FPDFAnnot_GetFormFieldName, raw.FPDFAnnot_GetFormFieldValue):
            size = get(document.formenv, field, None, 0)
            get(document.formenv, field, buffer := (raw.FPDF_WCHAR * (size // 2))(), size)
            name_and_value.append(bytes(buffer)[:-2].decode("utf-16-le", errors="replace"))
        raw.FPDFPage_CloseAnnot(field)
        lines += [f"[Field {name_and_value[0]}: {name_and_value[1]}]"] if name_and_value[1] else []
    return list(dict.fromkeys(lines))


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS:
        return False
    if not text:
        return bool(raw.FPDFPage_CountObjects(page))
    bounds = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > page.get_width() * page.get_height() / 4)


def _render_page(page: pdfium.PdfPage, side: int) -> Image:
    image: Image = page.render(scale=side / max(page.get_size())).to_pil()
    return image.convert("RGB")
