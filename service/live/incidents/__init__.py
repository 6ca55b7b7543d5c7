"""Saving the seconds around a brake as a drive."""
