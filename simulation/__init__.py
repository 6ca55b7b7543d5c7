"""Synthetic drives, obstacles put into real ones, and scoring."""
