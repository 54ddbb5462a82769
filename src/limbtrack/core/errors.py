"""The one exception that users are meant to see."""

from importlib import import_module
from types import ModuleType

MAX_PIXELS = 2**27  # in one picture


class LimbtrackError(Exception):
    """Bad input or a refused request. The message is one line: the file, then the cause."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import something that only one of the package's extras installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise LimbtrackError(
            f"this needs {error.name}; install Limbtrack with its [{extra}] extra"
        ) from error


def describe(error: Exception, writing: object = None) -> str:
    """One line. `writing` names the file for an error that names none, such as a full disk."""
    if isinstance(error, OSError) and error.strerror:
        name = error.filename or writing
        return f"{name}: {error.strerror}" if name else error.strerror
    return str(error)
