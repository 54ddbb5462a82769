"""From poses to tracks."""
