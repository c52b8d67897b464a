"""Finds a file's encoding with the same options as `system/files.py`, which a plugin cannot import."""

from typing import Final

_TEXT_CONTROLS: Final = bytes.maketrans(b"\x01\a\b\v\f\x0e\x0f\x1a\x1b\x1c\x1d\x1e\x1f\x7f", b"\t" * 14)


def encoding_of(content: bytes) -> str | None:
    """Name the encoding, or None for binary data."""
    if b"\0" not in content and content.decode(errors="ignore").encode() == content:
        return "utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else "utf-8"
    import chardet

    return chardet.detect(
        content.translate(_TEXT_CONTROLS),
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        max_bytes=len(content) + 1,
        prefer_superset=not content.isascii(),
        compat_names=False,
    )["encoding"]
