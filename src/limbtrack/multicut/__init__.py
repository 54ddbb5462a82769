"""Graph partitioning. Knows nothing of bodies."""
