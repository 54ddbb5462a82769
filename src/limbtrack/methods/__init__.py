"""The named methods. Each is imported when it is chosen, so the default pays for no other."""

from limbtrack.core.errors import LimbtrackError
from limbtrack.methods.auto import auto
from limbtrack.methods.method import Method
from limbtrack.models.model import Model

METHODS = ("auto", "deepcut", "deepercut", "arttrack-bu", "arttrack-tdbu", "embeddings", "partism")


def check_name(name: str) -> None:
    if name not in METHODS:
        raise LimbtrackError(f"no method is called {name!r}; there are {', '.join(METHODS)}")


def choose(name: str, model: Model, people: int | None = None, every_frame: bool = False) -> Method:
    check_name(name)
    if name == "auto":
        return auto(model, every_frame)
    if name == "partism":
        from limbtrack.methods.partism import partism

        return partism(model)
    if name == "embeddings":
        from limbtrack.methods.embeddings import embeddings

        return embeddings(model)
    from limbtrack.methods.partitioning import partitioning

    return partitioning(name, model, people)
