"""The `limbtrack` command. Each command imports its work only when it runs."""

import gc
import os
import sys
from typing import Annotated

import typer

import limbtrack
from limbtrack.cli import files, finding, models
from limbtrack.cli.shared import complain
from limbtrack.core.errors import MAX_PIXELS, LimbtrackError, describe

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (finding.demo, finding.track, finding.pose, finding.link, files.convert):
    app.command()(command)
app.command("eval")(files.evaluate)
app.command()(models.train)
app.command()(files.render)
app.command()(files.view)
app.command()(models.models)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print it and stop.")] = False,
) -> None:
    """Video in, every person's skeleton out, under an identity that survives occlusion."""
    if version:
        print(limbtrack.__version__)
        raise typer.Exit


def main() -> None:
    # Our arrays are tiny, and these libraries' idle threads spin on cores that the networks need.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
    # Nearly everything is freed by its reference count, so looking for cycles seldom pays.
    gc.set_threshold(100_000)
    try:
        app(prog_name="limbtrack")
    except (LimbtrackError, OSError) as error:
        complain(describe(error))
        sys.exit(1)
    finally:
        gc.freeze()  # spares the interpreter a last search on its way out
