"""The command line, the live service and the viewer."""
