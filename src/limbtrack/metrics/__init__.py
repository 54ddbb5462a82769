"""Scores against the truth, from the official evaluators wherever they cover a measure."""
