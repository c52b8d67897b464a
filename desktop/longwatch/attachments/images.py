"""Converts images to an upright form that every provider takes."""

import io
import math
from typing import Final

from PIL import Image, ImageOps

from longwatch.attachments.conversion import ConversionJob, Converted, Unreadable
from longwatch.core import wording
from longwatch.core.limits import MIB

MOST_PAGES: Final = 100
# The tightest of the providers' limits, so that a chat can move to any of them: Anthropic takes 2000 pixels
# once a request has over 20 images, and 5 MB an image as base64.
LONGEST_SIDE: Final = 2000
_MOST_BYTES: Final = 3 * MIB
_LOSSLESS_BYTES: Final = MIB // 2
_THUMBNAIL_SIDE: Final = 256
_TALLEST_UNSPLIT: Final = 4
"""The height, as a multiple of the width, above which an image is split."""
_OVERLAP: Final = 40
_FORMATS: Final = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def convert(job: ConversionJob) -> Converted:
    try:
        image = Image.open(job.source, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable("has too many pixels to read. Scale it down.") from None
    with image:
        frames, warning = getattr(image, "n_frames", 1), ""
        pages = min(frames, MOST_PAGES) if image.format == "TIFF" else 1
        if frames > pages and image.format == "TIFF":
            warning = f"Only the first {pages} of its {frames:,} pages are shown."
        elif frames > pages and image.format != "MPO":  # A camera's second frame is a preview or a depth map.
            warning = "It is animated, and only its first frame is shown."
        names: list[str] = []
        for page in reversed(range(pages)):
            job.report(len(names), pages)
            image.seek(page)
            untouched = _can_send_unchanged(image, job) and frames == 1
            upright = ImageOps.exif_transpose(image)
            for part in reversed(_split_if_tall(upright) if pages == 1 else [upright]):
                shown = _scale_and_flatten(part)
                names.append(job.source.name if untouched else save_image(shown, job, f"image{len(names)}"))
        summary = wording.count(pages, "page") if pages > 1 else f"{shown.width} × {shown.height}"
        if len(names) > pages:
            summary = f"{upright.width} × {upright.height}, in {len(names)} parts from the top down"
        preview, media_type = save_thumbnail(shown, job), Image.MIME[image.format or ""]
        return Converted("image", summary, "", names[::-1], preview, media_type, warning=warning)


def save_image(image: Image.Image, job: ConversionJob, name: str) -> str:
    """Save as PNG while that is small, which keeps a screenshot's text sharp, and otherwise as JPEG."""
    content = _encode_image(image, "PNG", compress_level=3)
    if len(content) > _LOSSLESS_BYTES:
        for quality in (85, 60, 30):
            if len(content := _encode_image(image, "JPEG", quality=quality)) <= _MOST_BYTES:
                break
    (job.folder / name).write_bytes(content)
    return name


def save_thumbnail(image: Image.Image, job: ConversionJob) -> str:
    """Save a small copy of `image` for the job, and return its file name."""
    small = image.copy()
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return save_image(small, job, "thumbnail")


def _can_send_unchanged(image: Image.Image, job: ConversionJob) -> bool:
    """Whether the file needs no conversion. EXIF may rotate it, or tell where a photo was taken."""
    return (
        image.format in ("PNG", "JPEG")
        and image.mode in ("RGB", "L")
        and max(image.size) <= LONGEST_SIDE
        and job.source.stat().st_size <= _LOSSLESS_BYTES
        and not (image.has_transparency_data or image.getexif() or "xmp" in image.info)
    )


def _split_if_tall(image: Image.Image) -> list[Image.Image]:
    """Cut a tall image into overlapping parts. A full-page screenshot is unreadable when scaled."""
    width, height = image.size
    if height <= max(LONGEST_SIDE, _TALLEST_UNSPLIT * width):
        return [image]
    count = min(math.ceil(height / max(LONGEST_SIDE - _OVERLAP, width)), MOST_PAGES)
    step = math.ceil(height / count)
    return [image.crop((0, top, width, min(top + step + _OVERLAP, height))) for top in range(0, height, step)]


def _scale_and_flatten(image: Image.Image) -> Image.Image:
    """Scale an image down and make it opaque: providers differ in what they put behind it."""
    if image.mode.startswith(("I", "F")):  # Pillow would clip 16 bits to 8, which leaves nearly all white.
        image = image.convert("F")
        top = image.getextrema()[1]
        scale = 255 / top if isinstance(top, float) and top > 0 else 1
        image = image.point(lambda value: value * scale)
    transparent = image.has_transparency_data
    image = image.convert("RGBA" if transparent else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    if transparent:
        background = Image.new("RGBA", image.size, _background_colour(image))
        image = Image.alpha_composite(background, image).convert("RGB")
    image.info = {}
    return image


def _background_colour(image: Image.Image) -> str:
    """Choose white, unless all that is drawn is nearly white too."""
    shades = image.convert("L").histogram(image.getchannel("A"))
    return "white" if any(shades[:224]) else "black"


def _encode_image(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()
