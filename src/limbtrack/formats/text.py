"""Text files as people save them, and text that stays text in a spreadsheet."""

import csv
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.formats.checks import MAX_TEXT_BYTES

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none"}


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise LimbtrackError(f"over the limit of {MAX_TEXT_BYTES >> 30} GiB for a text file")


def read_text(path: Path) -> str:
    _check_size(path)
    return path.read_text(encoding="utf-8-sig")


def read_json(path: Path) -> Any:
    return json.loads(read_text(path))


def write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(value, allow_nan=False, separators=(",", ":")), encoding="utf-8")


def read_rows(path: Path) -> Iterator[list[str]]:
    """The rows that are neither empty nor comments, whatever separates their cells."""
    _check_size(path)
    with path.open(encoding="utf-8-sig") as file:
        lines = [line for line in itertools.islice(file, 200) if line.strip()]
        file.seek(0)
        # Commas come last, because beside any other separator they are decimal commas.
        common = (s for s in ";\t|," if 2 * sum(s in line for line in lines) >= len(lines))
        for row in csv.reader(file, delimiter=next(common, " "), skipinitialspace=True):
            if "".join(row).strip() and not row[0].startswith("#"):
                yield row


def numbers(cells: Sequence[str], what: str) -> np.ndarray:
    """Floats, with NaN for blanks."""
    try:
        return np.array(cells, np.float64)
    except ValueError:
        return np.array([_number(cell, what) for cell in cells], np.float64)


def whole_numbers(cells: Sequence[str], what: str) -> np.ndarray:
    values = numbers(cells, what)
    if len(wrong := np.flatnonzero(~(np.abs(values) < 2**53) | (values != np.floor(values)))):
        raise LimbtrackError(f"{what} {cells[wrong[0]]!r} is not a whole number")
    return values.astype(np.int64)


def is_number(cell: str) -> bool:
    try:
        return not np.isnan(_number(cell, ""))
    except LimbtrackError:
        return False


def _number(cell: str, what: str) -> float:
    cell = cell.strip()
    try:
        return np.nan if cell.lower() in _BLANKS else float(cell.replace(",", "."))
    except ValueError:
        raise LimbtrackError(f"{what} {cell[:40]!r} is not a number") from None


def columns(rows: list[list[str]], count: int) -> list[tuple[str, ...]]:
    """The first `count` columns. A row that lacks some is refused."""
    if short := next((row for row in rows if len(row) < count), None):
        raise LimbtrackError(f"the row {','.join(short)[:60]!r} has {len(short)} of {count} values")
    return list(zip(*rows, strict=False))[:count] if rows else [()] * count


def as_cell(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell.strip()
