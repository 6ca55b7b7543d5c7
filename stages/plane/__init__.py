"""Takes the range image. Gives the rails or the road near the vehicle, and the sensor's mount above them."""
