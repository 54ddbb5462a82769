"""Skeletons, poses, tracks and geometry. Imports nothing but NumPy."""
