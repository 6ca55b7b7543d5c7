"""Takes the frame's axis, and a learned line if there is one. Gives the corridors in which the train may go on."""
