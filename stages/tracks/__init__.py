"""Takes the returns near the envelope. Gives objects, followed over frames, and which of them intrude."""
