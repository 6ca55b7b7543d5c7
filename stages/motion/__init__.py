"""Takes the range image and the axis. Gives the vehicle's speed and yaw rate."""
