"""Takes the range image and the axis. Says which places in the envelope were seen to be free."""
