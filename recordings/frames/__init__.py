"""Files that hold one frame each."""
