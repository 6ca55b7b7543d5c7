"""Takes the range image. Gives the plane of the road under the vehicle, where no rails show it."""
