"""Using a known number of bodies: they keep their identities, and everyone else is left out."""

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.tracking.join_odds import Pieces
from limbtrack.tracking.look_odds import LookOdds
from limbtrack.tracking.tracklets import Tracklets

# With a known count, a newcomer is probably somebody known, unless it looks like somebody else.
_RETURN_ODDS = 2.0
_MAX_SPEED = 5.0  # body sizes a second


def keep_known_bodies(bodies: list[Poses], stitched: Tracklets, count: int) -> list[Poses]:
    """Merge tracks, whose ids are as in `stitched`, and keep the `count` most prominent."""
    pieces = Pieces.of(stitched.poses, stitched.poses.track_ids, stitched.timeline)
    look_odds = (
        LookOdds(np.stack(list(stitched.looks.values())), pieces) if stitched.looks else None
    )
    prominence = [_prominence(body) for body in bodies]
    teams: list[list[int]] = []
    # The most prominent tracks found the identities; the rest join the one that suits them best.
    for index in np.argsort(prominence)[::-1].tolist():
        body, best, best_odds = bodies[index], None, 0.0
        for team in teams:
            odds = _RETURN_ODDS + _travel_odds(body, [bodies[other] for other in team], stitched)
            if look_odds is not None and odds > -np.inf:
                ids = np.array([bodies[other].track_ids[0] for other in team])
                looks = look_odds(ids, np.full(len(ids), body.track_ids[0]))
                odds += np.average(looks, weights=[prominence[other] for other in team])
            if odds > best_odds:
                best, best_odds = team, odds
        if best is None:
            teams.append([index])
        else:
            best.append(index)
    teams.sort(key=lambda team: -sum(prominence[index] for index in team))
    ordered = (sorted((bodies[i] for i in team), key=lambda body: body.frames[0]) for team in teams)
    return [Poses.concatenate(stitched.poses.skeleton, parts) for parts in ordered][:count]


def _prominence(body: Poses) -> float:
    """Subjects are there for longer than bystanders, and are larger and clearer."""
    size = geometry.body_sizes(body.boxes)
    return float((np.ptp(body.times) + 0.1) * np.mean(size * body.confidence))


def _travel_odds(body: Poses, others: list[Poses], stitched: Tracklets) -> float:
    """Minus infinity if `body` is seen along with any of `others`; else a cost for haste."""
    cost = 0.0
    for other in others:
        a, b = sorted((body, other), key=lambda poses: poses.frames[0])
        gap, frames = b.times[0] - a.times[-1], np.array([a.frames[-1], b.frames[0]])
        if gap <= 0:
            return -np.inf
        if np.ptp(stitched.timeline.shots(frames)) == 0:
            boxes = np.stack([a.boxes[-1], b.boxes[0]]) - stitched.timeline.box_pans(frames)
            distance = np.hypot(*np.ptp(geometry.centres(boxes), axis=0))
            sizes = geometry.body_sizes(boxes)
            haste = distance / sizes.max() / (1 + _MAX_SPEED * gap)
            cost = max(cost, _RETURN_ODDS * haste + np.ptp(np.log(sizes)) * 2 / (1 + gap))
    return -cost
