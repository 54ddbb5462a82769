"""Unattended work: long videos that resume, folders of clips, and clusters."""
