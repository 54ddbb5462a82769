"""Using a known number of bodies: they keep their identities, and everyone else is left out."""

import bisect

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.tracking.look_odds import LookOdds
from limbtrack.tracking.stitching import Stitching
from limbtrack.tracking.timeline import Timeline

# With a known count, a newcomer is probably somebody known, unless it looks like somebody else.
_RETURN_ODDS = 2.0
_MAX_SPEED = 5.0  # body sizes a second
_SPARE_TEAMS = 20  # bystanders that are followed, since one may turn out the more prominent


def known_bodies(
    bodies: list[Poses], prominence: np.ndarray, stitching: Stitching, count: int
) -> list[list[int]]:
    """Group the pieces of `stitching` into teams, and return the `count` most prominent.

    Subjects are there for longer than bystanders, and are larger and clearer.
    """
    look_odds = None if stitching.looks is None else LookOdds(stitching.looks, stitching.pieces())
    teams: list[list[int]] = []  # each in order of time

    def start(index: int) -> int:
        return int(bodies[index].frames[0])

    def odds_of(index: int, team: list[int]) -> float:
        place = bisect.bisect(team, start(index), key=start)
        neighbours = team[max(place - 1, 0) : place + 1]
        odds = _RETURN_ODDS - max(
            _travel_cost(bodies[index], bodies[n], stitching.timeline) for n in neighbours
        )
        if look_odds is not None and odds > -np.inf:
            known = np.array(team)[np.argsort(-prominence[team])[:5]]
            odds += np.average(
                look_odds(known, np.full(len(known), index)), weights=prominence[known]
            )
        return odds

    # The most prominent found the identities; the rest join the one that suits them best.
    for index in np.argsort(-prominence, kind="stable")[: np.count_nonzero(prominence)].tolist():
        odds = [odds_of(index, team) for team in teams]
        if max(odds, default=0) > 0:
            bisect.insort(teams[np.argmax(odds)], index, key=start)
        elif len(teams) < count + _SPARE_TEAMS:
            teams.append([index])
    return sorted(teams, key=lambda team: -prominence[team].sum())[:count]


def _travel_cost(one: Poses, other: Poses, timeline: Timeline) -> float:
    """Log-odds against one body being both: infinite if they are seen at once."""
    a, b = sorted((one, other), key=lambda poses: poses.frames[0])
    gap, frames = b.times[0] - a.times[-1], np.array([a.frames[-1], b.frames[0]])
    if gap <= 0:
        return np.inf
    if np.ptp(timeline.shots(frames)):
        return 0.0
    boxes = np.stack([a.boxes[-1], b.boxes[0]]) - timeline.box_pans(frames)
    distance, sizes = np.hypot(*np.ptp(geometry.centres(boxes), axis=0)), geometry.body_sizes(boxes)
    haste = distance / sizes.max() / (1 + _MAX_SPEED * gap)
    return float(_RETURN_ODDS * haste + 2 * np.ptp(np.log(sizes)) / (1 + gap))
