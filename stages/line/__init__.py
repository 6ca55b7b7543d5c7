"""Takes a learned line and the range image. Gives the place on it, the far axis, and the returns of known fixtures."""
