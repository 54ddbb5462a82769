"""From the evidence that networks give to poses."""
