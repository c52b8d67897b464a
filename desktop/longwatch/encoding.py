"""Finds the encoding of a file's bytes, for the app and for the bundled plugins."""


def encoding_of(content: bytes) -> str | None:
    """Name the encoding, or None for binary data."""
    if content.isascii() and b"\0" not in content:  # Nothing to detect, and loading chardet takes 38 MB.
        return "utf-8"
    import chardet

    return chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        max_bytes=len(content) + 1,
        prefer_superset=not content.isascii(),  # Its superset of ASCII is cp1252.
        compat_names=False,
    )["encoding"]
