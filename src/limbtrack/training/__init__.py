"""Training of the detector and the person network. The only package that imports torch."""
