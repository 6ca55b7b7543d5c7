"""Takes a frame's stamp. Gives the time since the last frame."""
