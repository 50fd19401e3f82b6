"""Open a picture as a person sees it: upright, in RGB, and on white where it is transparent."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps
from tqdm import tqdm

from cdlearn.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
# For some others, Pillow would start a program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


def open_picture(path: str | Path, least_side: int = 512) -> Image.Image:
    """A large JPEG is decoded at a fraction of its size, which is faster, but not below
    `least_side` pixels.
    """
    if not Path(path).is_file():
        raise InputError(f"the picture {path} does not exist")
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            opened = Image.open(path, formats=_FORMATS)
        with opened:
            opened.draft(None, (least_side, least_side))
            return _in_rgb(ImageOps.exif_transpose(opened))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(
            f"the picture {path} has over {Image.MAX_IMAGE_PIXELS:,} pixels, which is the limit"
        ) from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is damaged, or is none of {', '.join(_FORMATS)}") from None
    except Exception as error:  # the decoders answer damaged bytes with errors of every kind
        raise InputError(f"the picture {path} cannot be read ({error})") from error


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
