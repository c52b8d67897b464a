"""What each kind of file becomes."""

# ruff: noqa: RUF001

import codecs
import gzip
import io
import random
import struct
import zipfile

import docx
import openpyxl
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pptx.chart.data import XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from longwatch.attachments.conversion import Unreadable
from longwatch.attachments.converter import Converter
from longwatch.system.children import Children
from tests.support import documents
from tests.support.documents import picture, zipped

TEXTS = {
    "cp1252": ["Café;Größe\nThé;crème;4,50 €", "José, Søren and Irène\nowe £5 – “soon”.", "a\n¿Qué año?"],
    "cp1250": ["Imię,Miasto\nMichał,Łódź", "Příliš žluťoučký kůň\núpěl ódy.", "Árvíztűrő\ntükörfúrógép"],
    "cp1251": ["Имя,Город\nИван,Москва\nОльга,Нижний Новгород", "# Проверка связи\nprint('Привет, мир')"],
    "cp1253": ["Καλημέρα σας.\nΤο τσάι είναι έτοιμο και σας περιμένει στο τραπέζι."],
    "cp1254": ["Şehir,Sıcaklık\nİstanbul,yağmurlu ve çok soğuk"],
    "cp1255": ["שלום לכולם\nהתה מוכן ומחכה לכם על השולחן"],
    "cp1256": ["مرحبا بالجميع\nالشاي جاهز وينتظركم على الطاولة"],
    "cp1257": ["Ąžuolas\nįlinkdama fechtuotojo špaga sublykčiojusi pragręžė"],
    "cp932": ["名前,都市\n田中,東京", "お茶が入りました。\nどうぞ。 10 円", "id,name\n1,テスト"],
    "gb18030": ["姓名,城市\n我们今天在北京喝茶,天气很好"],
    "cp949": ["이름,도시\n오늘 서울에서 차를 마셨습니다"],
}  # fmt: skip
MARKED = {"utf-8": codecs.BOM_UTF8, "utf-16-le": codecs.BOM_UTF16_LE, "utf-16-be": codecs.BOM_UTF16_BE}


@pytest.mark.parametrize("legacy", TEXTS)
def test_the_same_text_gives_the_same_result_in_each_encoding_and_line_ending(read, legacy):
    forms = [(legacy, b""), *MARKED.items(), *((encoding, b"") for encoding in MARKED)]
    for text in TEXTS[legacy]:
        for encoding, mark in forms:
            for ending in ("\n", "\r\n", "\r"):
                content = mark + f"{text}\n".replace("\n", ending).encode(encoding)
                assert read(content).text == text, (encoding, mark, ending)


def test_a_stray_nul_does_not_make_text_binary(read):
    assert read("name,city\nZoë\0,Zürich\n".encode()).text == "name,city\nZoë,Zürich"


def test_a_word_document_keeps_its_headings_lists_and_tables_and_owns_up_to_its_pictures(read):
    assert read(documents.report(), "report.pdf").text.split("\n\n") == [
        "# Tea report",
        "Sales in Zürich rose. **A lot.**",
        "## Kinds",
        "- Green\n  - Sencha",
        "1. Boil\n2. Pour",
        "| Shop | Tea | Price |\n| --- | --- | --- |\n| North | a\\|b | 4 |\n|  | Assam | 5 |",
        "The end.",
    ]
    document = docx.Document()
    document.add_picture(io.BytesIO(picture()))
    document.sections[0].header.paragraphs[0].text = "Tea & Co"
    converted = read(documents.saved(document))
    assert converted.text == "[Image]\n\n[Header or footer: Tea & Co]"
    assert "without its 1 picture" in converted.warning


def test_clauses_and_headings_have_the_numbers_that_word_shows_and_a_power_stays_one(read):
    document = docx.Document()

    def xml(name, inside, attributes=""):
        return parse_xml(f"<w:{name} {nsdecls('w')} {attributes}>{inside}</w:{name}>")

    def numbered(properties, series, depth):
        properties.append(xml("numPr", f'<w:ilvl w:val="{depth}"/><w:numId w:val="{series}"/>'))

    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for depth, (start, kind, label) in enumerate(
            [(4, "upperRoman", "Part %1"), (1, "decimal", "%1.%2"), (1, "lowerLetter", "(%3)")]
        )
    )
    numbering, base = document.part.numbering_part.element, '<w:abstractNumId w:val="90"/>'
    numbering.insert(0, xml("abstractNum", levels, 'w:abstractNumId="90"'))
    numbering.append(xml("num", base, 'w:numId="90"'))
    anew = '<w:lvlOverride w:ilvl="1"><w:startOverride w:val="7"/></w:lvlOverride>'
    numbering.append(xml("num", base + anew, 'w:numId="91"'))
    chapter = document.styles.add_style("Chapter", WD_STYLE_TYPE.PARAGRAPH)
    chapter.base_style = document.styles["Heading 1"]
    numbered(chapter.element.get_or_add_pPr(), 90, 0)
    for text, *place in [
        ("Price",), ("Pay", 90, 1), ("soon", 90, 2), ("Remark", 0, 0), ("Thank", 90, 1), ("well", 90, 2),
        ("End",), ("Leave", 91, 1), ("Wave", 91, 1),
    ]:  # fmt: skip
        paragraph = document.add_paragraph(text, None if place else chapter)
        if place:
            numbered(paragraph._p.get_or_add_pPr(), *place)
    document.styles.add_style("Power", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    document.add_paragraph("10").add_run("6", "Power")
    assert [line.strip() for line in read(documents.saved(document)).text.splitlines() if line] == [
        *("# Part IV Price", "IV.1 Pay", "(a) soon", "Remark", "IV.2 Thank", "(a) well"),
        *("# Part V End", "V.7 Leave", "V.8 Wave", "10<sup>6</sup>"),
    ]


def test_a_workbook_is_a_table_for_each_sheet_and_a_formula_with_no_value_is_not_blank(read):
    converted = read(documents.ledger())
    assert converted.text.split("\n\n") == [
        "## Orders",
        "Orders of March",
        f"| Day | At | Count | Price | Total | Paid | Code |\n|{' --- |' * 7}\n"
        "| 2024-03-01 | 2024-03-01 09:30:00 | 3 | 0.1 | =C4*D4 | TRUE | 007 |",
        "## Spare",
        "[This sheet is empty.]",
    ]
    assert "no value for 1 formula" in converted.warning
    assert converted.media_type.endswith("spreadsheetml.sheet")


def test_slides_come_with_their_tables_charts_and_notes(read):
    assert read(documents.deck()).text.split("\n\n") == [
        "## Slide 1: Plan",
        "- Grow\n  - In Kyoto",
        "Notes: Speak slowly.",
        "## Slide 2",
        "| Year | Shops |\n| --- | --- |\n| 2025 | 12 |",
        "| Chart | May | June |\n| --- | --- | --- |\n| Cups | 1 | 2.5 |",
        "[Image]",
    ]


def test_a_slide_show_is_read_with_each_column_under_its_heading_and_both_values_of_a_point(read):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts.get_by_name("Comparison"))
    for place, text in zip(slide.placeholders, ["Tea", "Pros", "cheap", "Cons", "hot"], strict=True):
        place.text = text
    (points := XyChartData()).add_series("Cups").add_data_point(10, 2)
    slide.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, deck.slide_height, 9, 9, points)
    with zipfile.ZipFile(io.BytesIO(documents.saved(deck))) as archive:
        show = {
            name: archive.read(name).replace(b"presentation.main", b"slideshow.main")
            for name in archive.namelist()
        }
    assert read(zipped(show)).text.split("\n\n") == [
        *("## Slide 1: Tea", "Pros", "cheap", "Cons", "hot"),
        "| Chart | x | y |\n| --- | --- | --- |\n| Cups | 10 | 2 |",
    ]


def test_a_pdf_is_text_by_page_and_a_scan_is_an_image(read, tmp_path):
    converted = read(documents.pdf(2))
    assert converted.text.endswith("about tea.\n\n## Page 2\n\nLine 1 of page 2 is about tea.")
    assert (converted.pages, converted.images, read(documents.pdf(101)).pages) == (2, [], 0)
    scan = read(picture("PDF", colour="black"))
    assert scan.summary == "1 page, 1 scanned"
    assert Image.open(tmp_path / scan.images[0]).getpixel((800, 500)) == (0, 0, 0)


def test_a_web_page_becomes_markdown_in_its_own_charset_and_a_template_stays_code(read):
    page = '<!DOCTYPE html><meta charset="iso-8859-2"><script>x()</script><h1>Śl</h1>'
    page += "<table><tr><td>a<td>b</table>"
    assert read(page.encode("iso-8859-2"), "export.xls").text == "# Śl\n\n| a | b |\n| --- | --- |"
    steps = b'<html><ol start="3"><li>a<ol><li>b</ol><li value="9">c<li>d</ol>'
    assert read(steps).text == "3. a\n   1. b\n9. c\n10. d"
    for code in ("<html>{% block body %}</html>", "<html><script>draw()</script></html>", "BMW and %PDF-1.4"):
        assert read(code.encode(), "index.html").text == code


def test_images_are_upright_scaled_opaque_and_of_a_kind_that_providers_take(read, tmp_path):
    def shown(content):
        return [
            Image.open(io.BytesIO((tmp_path / name).read_bytes())) for name in read(content, "a.txt").images
        ]

    for kind in ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"):
        assert [(each.format in ("PNG", "JPEG"), each.size) for each in shown(picture(kind))] == [
            (True, (60, 40))
        ]
    (exif := Image.Exif())[0x0112] = 6
    [turned] = shown(picture("JPEG", (4000, 1000), exif=exif))
    assert (turned.size, dict(turned.getexif())) == ((500, 2000), {})
    assert [each.size for each in shown(picture(size=(900, 5000)))] == [(900, 1707), (900, 1707), (900, 1666)]
    assert shown(picture(mode="RGBA", colour=(0, 0, 0, 0)))[0].mode == "RGB"
    assert shown(picture("JPEG", mode="CMYK", colour=(0, 0, 0, 0)))[0].getpixel((0, 0)) == (255, 255, 255)

    deep = Image.new("I;16", (2, 1), 60000)
    deep.putpixel((0, 0), 30000)
    deep.save(buffer := io.BytesIO(), "TIFF")
    assert shown(buffer.getvalue())[0].getpixel((0, 0)) == (127, 127, 127)

    more = {"save_all": True, "append_images": [Image.new("RGB", (60, 40), "blue")]}
    assert [each.getpixel((0, 0)) for each in shown(picture("TIFF", **more))] == [(255, 0, 0), (0, 0, 255)]
    assert "only its first frame" in read(picture("GIF", **more)).warning


def test_a_file_that_cannot_be_read_is_refused_with_its_cause(read):
    swollen = bytearray(zipped({"word/document.xml": "x"}))
    struct.pack_into("<I", swollen, swollen.index(b"PK\1\2") + 24, 2**30 + 1)
    whole = (
        documents.report(),
        documents.ledger(),
        documents.deck(),
        documents.pdf(1),
        picture(size=(900, 900)),
    )
    (sparse := openpyxl.Workbook()).active["A1"] = sparse.active["XFD1048576"] = 1
    causes = {
        "too many cells": [documents.saved(sparse)],
        "is damaged": [*(each[: len(each) // 2] for each in whole), zipped({"xl/workbook.xml": "<"})],
        "is empty": [b" \r\n", codecs.BOM_UTF8, documents.saved(docx.Document()), documents.pdf(1, lines=0)],
        "is an archive": [zipped({"a.txt": "a"}), gzip.compress(b"a")],
        "over the limit of 1 GiB": [bytes(swollen)],
        "HEIC": [b"\0\0\0\x18ftypheic"],
        "binary file": [random.Random(0).randbytes(4000), bytes(100), b"\x7fELF\2\1\1" + bytes(57)],
    }
    for cause, contents in causes.items():
        for content in contents:
            with pytest.raises(Unreadable, match=cause):
                read(content)


@pytest.mark.parametrize(
    ("caps", "cause"), [({"seconds": 0.2}, "took over 0.2 s"), ({"memory": 2**24}, "over 16 MiB of memory")]
)
async def test_a_conversion_is_ended_at_its_caps(job, tmp_path, caps, cause):
    with pytest.raises(Unreadable, match=cause):
        await Converter(Children(tmp_path.name), **caps).convert(job(b"<html>" + b"<p>tea</p>" * 2_000_000))
