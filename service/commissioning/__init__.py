"""What `railsight info` finds out about a drive, its sensor and its vehicle."""
