"""The named methods. Each is imported when it is chosen, so the default pays for no other."""

from limbtrack.core.errors import LimbtrackError
from limbtrack.methods.auto import auto
from limbtrack.methods.method import Method
from limbtrack.models.model import Model
from limbtrack.models.networks import PersonNetwork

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

        return partism()
    from limbtrack.methods.bottom_up import load_parts

    parts = load_parts(model)
    if name == "embeddings":
        from limbtrack.methods.embeddings import Embeddings

        return Embeddings(parts).method()
    if name.startswith("arttrack"):
        from limbtrack.methods.arttrack import ArtTrack

        assert isinstance(model.reader, PersonNetwork)
        return ArtTrack(parts, model.reader if name == "arttrack-tdbu" else None).method()
    from limbtrack.grouping.deepcut import capped_solver
    from limbtrack.methods.deepcut import DeepCut

    solve = capped_solver(one_body=(people or model.max_bodies) == 1)
    if name == "deepcut":
        return DeepCut(parts, solve, "geometric", staged=False).method()
    return DeepCut(parts, solve).method()
