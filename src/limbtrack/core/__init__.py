"""Skeletons, poses, tracks and geometry. Knows nothing of video, networks or file formats."""
