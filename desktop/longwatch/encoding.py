"""Finds the encoding of a file's bytes, for the app and for the bundled plugins."""

from typing import Final

# chardet takes these for signs of binary data, but terminal logs and data exports are full of them.
_TEXT_CONTROLS: Final = bytes.maketrans(b"\x01\a\b\v\f\x0e\x0f\x1a\x1b\x1c\x1d\x1e\x1f\x7f", b"\t" * 14)


def encoding_of(content: bytes) -> str | None:
    """Name the encoding, or None for binary data."""
    # chardet rules UTF-8 out at the first invalid byte, prefers a charset that the text mentions, and costs
    # 33 MB. Other encodings seldom form a valid UTF-8 sequence by chance. NULs may be UTF-16.
    valid = content.decode(errors="ignore")
    sequences = len(valid) - len(valid.encode("ascii", errors="ignore"))
    if b"\0" not in content and sequences >= len(content) - len(valid.encode()):
        return "utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else "utf-8"
    import chardet

    return chardet.detect(
        content.translate(_TEXT_CONTROLS),
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        max_bytes=len(content) + 1,
        prefer_superset=not content.isascii(),  # Its superset of ASCII is cp1252.
        compat_names=False,
    )["encoding"]
