"""Replaying and comparing many drives."""
