"""A local page for checking and correcting tracks."""
