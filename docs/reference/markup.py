"""The Markdown that the references share."""

GENERATED = "<!-- Written by docs/reference. Change that or the code, then run `make docs`. -->"


def table(heads, rows):
    lines = (
        " | ".join(cell.replace("|", "\\|") for cell in row) for row in (heads, ["---"] * len(heads), *rows)
    )
    return "".join(f"| {line} |\n" for line in lines)


def one_line(text):
    return " ".join((text or "").split())
