"""What is sent out: the service's results, and the frames of `railsight publish`."""
