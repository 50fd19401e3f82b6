"""Open a picture as a person sees it: upright, in RGB, and on white where it is transparent."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps
from tqdm import tqdm

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
# For some others, Pillow would start a program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_MOST_PIXELS = 89_000_000  # Pillow itself refuses a little over twice as many
_LONGEST_RATIO = 32  # of a picture's sides


def open_picture(path: str | Path, least_side: int = 512) -> Image.Image:
    """Return a picture in RGB.

    A large JPEG is decoded at a fraction of its size, which is faster, but not below `least_side`
    pixels.
    """
    if not Path(path).is_file():
        raise InputError(f"the picture {path} does not exist")
    try:
        with _undecoded(path) as opened:
            opened.draft(None, (least_side, least_side))
            if opened.width * opened.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            return _not_too_long(_in_rgb(ImageOps.exif_transpose(opened)))
    except Image.DecompressionBombError:
        raise InputError(
            f"the picture {path} has over {_MOST_PIXELS:,} pixels, which is the limit. A JPEG may "
            "have twice as many"
        ) from None
    except Image.UnidentifiedImageError:
        if _is_heic(path):
            raise InputError(f"{path} is in Apple's format HEIC; save it as a JPEG") from None
        raise InputError(f"{path} is damaged, or is none of {', '.join(_FORMATS)}") from None
    except Exception as error:  # the decoders answer damaged bytes with errors of every kind
        raise InputError(f"the picture {path} cannot be read ({error})") from error


def thumbnails(paths: Iterable[str]) -> Array:
    """Return a row of 8 by 8 coloured pixels for each picture."""
    small = (
        open_picture(path, least_side=64).resize((8, 8), Image.Resampling.BOX) for path in paths
    )
    return np.array([np.asarray(picture).ravel() for picture in small], dtype=float)


def is_dark(path: str | Path) -> bool:
    """Tell whether a picture of 16 bits uses only twelve, as those of many instruments do."""
    with _undecoded(path) as opened:
        return opened.mode.startswith("I;16") and bool(0 < np.asarray(opened).max() < 2**12)


def picture_faults(paths: Iterable[str]) -> dict[int, str]:
    """What is wrong, by place.

    Each picture is decoded, as a file that was cut short shows it only then.
    """
    faults = {}
    for place, path in enumerate(
        tqdm(paths, "Checking pictures", unit=" pictures", delay=5, leave=False, disable=None)
    ):
        try:
            open_picture(path, least_side=1)
        except InputError as error:
            faults[place] = str(error)
    return faults


def _in_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I;16"):  # Pillow would clip all above 255 to white
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert("RGB")
    if picture.mode in ("I", "F"):
        raise ValueError("32-bit values do not say what is white; save it with 8 or 16 bits")
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        screen = ImageCms.createProfile("sRGB")
        return (
            ImageCms.applyTransform(picture, ImageCms.buildTransform(inks, screen, "CMYK", "RGB"))
            or picture
        )
    if picture.has_transparency_data:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
        )
    return picture.convert("RGB")


def _undecoded(path: str | Path) -> Image.Image:
    """Read the header alone. Pillow's warning of a large size would come before `draft` helps."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return Image.open(path, formats=_FORMATS)


def _is_heic(path: str | Path) -> bool:
    with Path(path).open("rb") as file:
        return file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")


def _not_too_long(picture: Image.Image) -> Image.Image:
    """Keep the middle of a strip, all of which an encoder would first enlarge."""
    width, height = (min(side, _LONGEST_RATIO * min(picture.size)) for side in picture.size)
    left = (picture.width - width) // 2
    top = (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))
