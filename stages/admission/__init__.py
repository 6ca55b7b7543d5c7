"""Takes a cloud. Says whether it is a new frame of our sensor, and how long after the last one."""
