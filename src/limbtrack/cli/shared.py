"""Options and terminal output that several commands have in common."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

Output = Annotated[Path, Option("--output", "-o", help="Where to write.")]
Format = Annotated[
    str | None,
    Option(
        help="parquet, csv, mot, coco, posetrack, openpose, dlc, slp, npz or trc. "
        "By default it follows from the extension."
    ),
]
ModelName = Annotated[
    str | None, Option(help="A bundled model's name, a model folder, or another tool's .onnx file.")
]
Method = Annotated[
    str,
    Option(help="auto, deepcut, deepercut, arttrack-bu, arttrack-tdbu, embeddings or partism."),
]
Device = Annotated[str, Option(help="cpu or cuda.")]
People = Annotated[int | None, Option(help="A known head count. Everyone else is left out.")]
Smooth = Annotated[float, Option(help="The joints' smoothing cut-off in Hz; 0 turns it off.")]
Fps = Annotated[float | None, Option(help="Frames a second, in place of the input's own timing.")]
Ids = Annotated[list[int] | None, Option("--id", help="Keep this track id. May be repeated.")]
Largest = Annotated[int | None, Option(min=1, help="Keep this many of the largest people.")]
Longest = Annotated[int | None, Option(min=1, help="Keep this many of the longest present.")]
Start = Annotated[float | None, Option(help="Keep from this second on.")]
End = Annotated[float | None, Option(help="Keep up to this second.")]


def say(message: object) -> None:
    """One line on stderr, with nothing in it that a terminal would act on."""
    print("".join(c if c.isprintable() else " " for c in str(message)), file=sys.stderr)


def complain(problem: str) -> None:
    say(f"limbtrack: {problem}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None]]:
    """A function to call with the work done and the work in all. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(escape(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
