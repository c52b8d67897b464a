import shiboken6
from PySide6.QtWidgets import QLabel, QLineEdit, QScrollArea, QWidget, QWidgetItem

from longwatch.ui.kit.layout import beside, section, stack, tab_stops_in_order


async def test_fields_are_read_in_order_and_leave_no_dangling_wrapper_when_they_go(show):
    def items():
        return [each for each in shiboken6.getAllValidWrappers() if isinstance(each, QWidgetItem)]

    fields, page, scroll = [QLineEdit() for _ in range(5)], QWidget(), QScrollArea()
    scroll.setWidget(section("Last", fields[4]))
    page.setLayout(layout := stack(QLabel(), beside(None, fields[2], section("Inner", fields[3])), scroll))
    layout.insertWidget(0, fields[1])
    layout.insertLayout(0, beside(fields[0]))
    show(page)
    before = items()
    assert [*tab_stops_in_order(layout)] == fields
    shiboken6.delete(fields[1])
    assert len(items()) == len(before)
