"""Reading and writing recorded drives."""
