"""A picture that is cut and scaled where it lies, so a video frame is never converted whole."""

from __future__ import annotations

from functools import cache, cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError

if TYPE_CHECKING:
    import av

PADDING = (114, 114, 114)
_HALVE = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])
_PLANAR_FORMATS = {f"yuv{j}{layout}p" for j in ("", "j") for layout in ("420", "422", "444")}
_RED_AND_BLUE_IN_LUMA = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # by FFmpeg's colour space


def warp(
    pixels: np.ndarray,
    matrix: np.ndarray,
    shape: tuple[int, int],
    padding: tuple[int, ...] = PADDING,
) -> np.ndarray:
    """The (height, width) view that the 2x3 `matrix` maps `pixels` to."""
    return cv2.warpAffine(pixels, matrix, shape[::-1], flags=cv2.INTER_LINEAR, borderValue=padding)


def middle(shape: tuple[int, ...]) -> np.ndarray:
    """The (x, y) centre of a (height, width, ...) picture."""
    return np.array([shape[1] - 1, shape[0] - 1]) / 2


class Plane:
    """Stored pixels, the 3x3 map from them to the shown picture, and halved copies on demand."""

    def __init__(self, pixels: np.ndarray, to_shown: np.ndarray, padding: tuple[int, ...]) -> None:
        self.pixels, self.to_shown, self.padding = pixels, to_shown, padding

    @cached_property
    def _half(self) -> Plane:
        height, width = (side // 2 for side in self.pixels.shape[:2])
        even = self.pixels[: 2 * height, : 2 * width]
        pixels = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
        return Plane(pixels, self.to_shown @ [[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]], self.padding)

    def view(self, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        total = matrix @ self.to_shown
        a, b, x, c, d, y = total.ravel().tolist()
        # Bilinear sampling skips pixels when it shrinks by much, which makes joints jitter.
        if abs(a * d - b * c) < 0.55**2 and min(self.pixels.shape[:2]) > 8:
            return self._half.view(matrix, shape)
        if (a, b, x, c, d, y) == (1, 0, 0, 0, 1, 0) and shape == self.pixels.shape[:2]:
            return self.pixels.copy()
        return warp(self.pixels, total, shape, self.padding)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The stored values nearest to (N, 2) shown points."""
        stored = geometry.transform(cv2.invertAffineTransform(self.to_shown[:2]), points)
        x, y = np.clip(stored + 0.5, 0, np.array(self.pixels.shape[1::-1]) - 1).astype(np.intp).T
        return self.pixels[y, x]


class Picture:
    """RGB pixels. Coordinates are those of the picture as a player shows it."""

    def __init__(self, pixels: np.ndarray) -> None:
        pixels = np.asarray(pixels)
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2:
            raise LimbtrackError(
                "a picture must be (height, width, 3) RGB or (height, width) grey bytes, "
                f"not {pixels.shape} {pixels.dtype}"
            )
        self.shape: tuple[int, int] = pixels.shape[0], pixels.shape[1]
        if not pixels.size:
            raise LimbtrackError("the picture has no pixels")
        rgb = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
        self._rgb = Plane(np.ascontiguousarray(rgb), np.eye(3), PADDING)

    @property
    def box(self) -> np.ndarray:
        return geometry.picture_box(*self.shape)

    def view(self, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """The (height, width, 3) RGB view that the 2x3 `matrix` maps this picture to."""
        return self._rgb.view(matrix, shape)

    def grey_view(self, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        return cv2.cvtColor(self.view(matrix, shape), cv2.COLOR_RGB2GRAY)

    def colours_at(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) RGB values."""
        return self._rgb.at(points)

    def to_numpy(self) -> np.ndarray:
        return self.view(np.eye(2, 3), self.shape)

    def yuv420(self, shape: tuple[int, int]) -> tuple[list[np.ndarray], np.ndarray]:
        """Fresh Y, U and V planes of an even `shape`, and the 3x4 map from their values to RGB."""
        to_rgb = yuv_to_rgb(1, full_range=False)
        y, *chroma = cv2.split(cv2.transform(self.view(np.eye(2, 3), shape), invert(to_rgb)))
        halves = [cv2.resize(c, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for c in chroma]
        return [y, *halves], to_rgb


class VideoPicture(Picture):
    """A decoded frame, kept as its YUV planes."""

    def __init__(self, frame: av.VideoFrame, to_shown: np.ndarray, shape: tuple[int, int]) -> None:
        self.frame, self._to_shown, self.shape = frame, to_shown, shape

    @cached_property
    def _planes(self) -> tuple[list[Plane], np.ndarray]:
        frame = self.frame
        if frame.format.name not in _PLANAR_FORMATS:
            space = {"dst_colorspace": "ITU601"} if frame.format.is_rgb else {}
            frame = frame.reformat(format="yuv444p", dst_color_range="MPEG", **space)  # type: ignore[arg-type]
        planes = []
        for plane, padding in zip(frame.planes, (114, 128, 128), strict=True):
            pixels = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
            x, y = round(frame.width / plane.width), round(frame.height / plane.height)
            to_shown = self._to_shown @ [[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]
            planes.append(Plane(pixels[: plane.height, : plane.width], to_shown, (padding,)))
        return planes, yuv_to_rgb(int(frame.colorspace), frame.color_range == 2)

    def view(self, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        planes, to_rgb = self._planes
        return cv2.transform(cv2.merge([plane.view(matrix, shape) for plane in planes]), to_rgb)

    def grey_view(self, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        return self._planes[0][0].view(matrix, shape)

    def colours_at(self, points: np.ndarray) -> np.ndarray:
        planes, to_rgb = self._planes
        return (
            np.column_stack([plane.at(points) for plane in planes]) @ to_rgb[:, :3].T + to_rgb[:, 3]
        )

    def yuv420(self, shape: tuple[int, int]) -> tuple[list[np.ndarray], np.ndarray]:
        (luma, *chroma), to_rgb = self._planes
        halves = [plane.view(_HALVE[:2], (shape[0] // 2, shape[1] // 2)) for plane in chroma]
        return [luma.view(np.eye(2, 3), shape), *halves], to_rgb


@cache
def yuv_to_rgb(colour_space: int, full_range: bool) -> np.ndarray:
    red, blue = _RED_AND_BLUE_IN_LUMA.get(colour_space, (0.299, 0.114))
    luma = np.array([red, 1 - red - blue, blue])
    u, v = (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)
    spans, black = ((255, 255, 255), 0) if full_range else ((219, 224, 224), 16)
    return invert(np.column_stack([(np.stack([luma, u, v], 1) * spans / 255).T, [black, 128, 128]]))


def invert(affine: np.ndarray) -> np.ndarray:
    """The inverse of an (n, n + 1) affine map."""
    linear = np.linalg.inv(affine[:, :-1])
    return np.column_stack([linear, -linear @ affine[:, -1]])
