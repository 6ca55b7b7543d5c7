"""Takes the range image. Gives it back without dust and bloom, and says how solid the remaining returns are."""
