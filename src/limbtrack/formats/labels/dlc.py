"""DeepLabCut's CollectedData tables."""

from pathlib import Path

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.labels import Labels
from limbtrack.formats import dlc
from limbtrack.formats.checks import parsing
from limbtrack.formats.labels.common import labelled_image, locate_all


def tables_in(path: Path) -> list[Path]:
    """The tables of a project, given its folder or its config.yaml, or of one of its folders."""
    folder = path.parent if path.name.lower() == "config.yaml" else path
    places = ("labeled-data/*/", "*/", "") if folder.is_dir() else ()
    found = (sorted(folder.glob(f"{place}CollectedData*.[cC][sS][vV]")) for place in places)
    return next((tables for tables in found if tables), [])


def read(*paths: Path) -> Labels:
    images, tables = [], []
    for path in paths:
        with parsing(path):
            tables.append(table := dlc.read_table(path))
            if set(table.skeleton.joints) != set(tables[0].skeleton.joints):
                raise LimbtrackError(f"its joints differ from those in {paths[0]}")
            values = table.values[:, :, table.skeleton.indices(tables[0].skeleton.joints)]
            values[..., 2] = 2
            names = ["/".join(part.strip() for part in key if part.strip()) for key in table.keys]
            pictures = locate_all(names, list(path.absolute().parents)[:3])
            images += [labelled_image(*row) for row in zip(names, pictures, values, strict=True)]
    # DeepLabCut lists every frame that it extracted, whether or not anyone has labelled it yet.
    labelled = [image for image in images if len(image.boxes)]
    return Labels(tables[0].skeleton, labelled, all(len(t.individuals) == 1 for t in tables))
