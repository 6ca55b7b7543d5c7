"""One module for each command. Each imports its work inside the function, so that `--help` is quick."""
