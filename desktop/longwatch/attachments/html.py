"""Converts HTML to Markdown."""

import re
import textwrap
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from longwatch.attachments.conversion import markdown_table


class _Markdown(MarkdownConverter):
    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        source, words = str(el.get("src") or ""), " ".join(str(el.get("alt") or "").split())
        if source and not source.startswith("data:"):
            return f"![{words}]({source})"
        return f"[Image: {words}]" if words else "[Image]"

    def convert_sup(self, el: Tag, text: str, parent_tags: Any) -> str:
        """Keep superscripts and subscripts, or ten to the sixth is 106. Footnote links need no tag."""
        return f"<{el.name}>{text}</{el.name}>" if text.strip() and not el.a else text

    convert_sub = convert_sup

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        """Number an item by its `value`. markdownify counts the earlier items, in quadratic time."""
        if not (el.parent and el.parent.name == "ol" and text.strip()):
            return str(super().convert_li(el, text, parent_tags))  # type: ignore[misc]
        label = f"{el['value']}. "
        return f"{label}{textwrap.indent(text.strip(), ' ' * len(label)).lstrip()}\n"

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        """Render tables ourselves. markdownify's shift below a merged cell, and take quadratic time."""
        if node.name != "table":
            return str(super().process_tag(node, parent_tags))  # type: ignore[misc]
        caption = node.find("caption", recursive=False)
        return f"\n\n{caption.get_text() if caption else ''}\n\n{markdown_table(self._table_cells(node))}\n\n"

    def _table_cells(self, node: Tag) -> list[list[str]]:
        groups = node.find_all(["thead", "tbody", "tfoot", "tr"], recursive=False)
        rows = [
            row for each in groups for row in ([each] if each.name == "tr" else each("tr", recursive=False))
        ]
        grid: list[list[str]] = []
        covered_until: dict[int, int] = {}
        for number, row in enumerate(rows):
            grid.append(cells := list[str]())
            for cell in row(["td", "th"], recursive=False):
                while covered_until.get(len(cells), 0) > number:
                    cells.append("")
                text = "".join(self.process_element(child, {"td"}) for child in cell.children)  # type: ignore[attr-defined]
                for column in range(_cell_span(cell, "colspan")):
                    covered_until[len(cells)] = number + _cell_span(cell, "rowspan")
                    cells.append("" if column else text)
        return grid


def _cell_span(cell: Tag, name: str) -> int:
    given = str(cell.get(name))
    return max(int(given), 1) if re.fullmatch("[0-9]{1,3}", given) else 1


def _set_list_item_numbers(series: Tag) -> None:
    number = _int_attribute(series, "start", 1)
    for item in series("li", recursive=False):
        number = _int_attribute(item, "value", number)
        item["value"] = str(number)
        number += 1


def _int_attribute(tag: Tag, name: str, otherwise: int) -> int:
    given = str(tag.get(name))
    return int(given) if re.fullmatch("[0-9]{1,9}", given) else otherwise


def page_as_markdown(html: str) -> str:
    page = BeautifulSoup(html, "lxml")
    for unseen in page(["script", "style", "template", "svg"]):
        unseen.decompose()
    for series in page("ol"):
        _set_list_item_numbers(series)
    markdown = _Markdown(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    try:
        return re.sub(r"\n{3,}", "\n\n", markdown.convert_soup(page)).strip()
    except RecursionError:
        return page.get_text(" ", strip=True)
