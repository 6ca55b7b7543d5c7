"""Takes the motion, the frame's readings and the settings. Says how far the train needs to stop."""
