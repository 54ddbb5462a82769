"""Drawn figures that walk, cross and pass behind things, with exact truth."""

from limbtrack.simulation.scene import Scene, Walker, crossing

__all__ = ["Scene", "Walker", "crossing"]
