"""The types and plumbing that every stage uses."""
