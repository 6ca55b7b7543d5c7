"""Takes the range image and the last motion. Gives the centre line ahead with its sigma, and the sensor's mount."""
