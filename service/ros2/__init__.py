"""ROS 2 topics without a ROS install: Cyclone DDS carries the bytes."""
