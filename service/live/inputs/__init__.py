"""Where frames come from: a stream, a sensor's packets or a ROS 2 topic."""
