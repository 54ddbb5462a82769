"""Still pictures."""

from pathlib import Path

import cv2
import numpy as np

from limbtrack.core.errors import MAX_PIXELS, LimbtrackError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}


def read_image(source: Path | bytes) -> np.ndarray:
    """(height, width, 3) RGB bytes of a file or its contents, turned as its EXIF tag says."""
    contents = np.frombuffer(source if isinstance(source, bytes) else source.read_bytes(), np.uint8)
    name = "an embedded picture" if isinstance(source, bytes) else source
    try:
        picture = cv2.imdecode(contents, cv2.IMREAD_COLOR_RGB) if contents.size else None
    except cv2.error:
        raise LimbtrackError(f"{name}: over the limit of {MAX_PIXELS} pixels") from None
    if picture is None:
        raise LimbtrackError(f"{name}: not a readable picture")
    return picture


def encode_jpeg(pixels: np.ndarray, quality: int = 97) -> bytes:
    """Of RGB or grey pixels."""
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.shape[2:] == (3,) else pixels
    return cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
