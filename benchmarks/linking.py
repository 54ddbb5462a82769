"""`link` on other detectors' boxes, with the join network never fitted to the sequence scored."""

import sys
from pathlib import Path

from accuracy import box_scores
from bench import Bench, Figures

import limbtrack
from limbtrack.tracking import offline, tracklets
from limbtrack.tracking.association import LIVE
from limbtrack.tracking.identities import Rules

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
import fit_joins


def accuracy(bench: Bench) -> Figures:
    folders = sorted((bench.data / "detections").iterdir())
    detections = {folder: limbtrack.load(folder / "det/det.txt") for folder in folders}
    shipped = {folder: limbtrack.link(boxes) for folder, boxes in detections.items()}
    yield "link, as shipped", box_scores(shipped)
    sets, left_out = fit_joins.fitting_sets(bench.data / "detections"), dict(shipped)
    for folder in folders:
        if folder.name in sets:
            network = fit_joins.fit([one for name, one in sets.items() if name != folder.name])
            pieces = tracklets.from_detections(detections[folder])
            left_out[folder] = offline.finish(
                pieces, Rules(offline.doubt_for(pieces.poses.confidence), motion_odds=network.odds)
            )
    yield "link, each sequence left out of the fit", box_scores(left_out)
    yield (
        "online",
        box_scores(
            {f: tracklets.from_detections(d, policy=LIVE).poses for f, d in detections.items()}
        ),
    )
