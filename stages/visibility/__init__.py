"""Takes the range image and the axis. Gives how far the envelope was seen."""
