"""ROS 1 and ROS 2 bags.

The `mcap` and `rosbags` libraries read a file's index, and SQLite reads its tables. The walk over the records is
ours, because those libraries refuse a file that was never closed, stop at the first bad chunk, and decompress as
much as a header claims.
"""
