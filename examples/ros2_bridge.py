"""Forward a ROS 2 PointCloud2 topic to `railsight serve`, without decoding it. Needs rclpy and pyzmq.

python examples/ros2_bridge.py /lidar_points tcp://127.0.0.1:5555
"""

import contextlib
import sys

import rclpy  # pyright: ignore[reportMissingImports]
import zmq
from rclpy.executors import ExternalShutdownException  # pyright: ignore[reportMissingImports]
from rclpy.qos import qos_profile_sensor_data  # pyright: ignore[reportMissingImports]
from sensor_msgs.msg import PointCloud2  # pyright: ignore[reportMissingImports]


def main(topic: str = "/points", endpoint: str = "tcp://127.0.0.1:5555") -> None:
    socket = zmq.Context().socket(zmq.PUB)
    socket.sndhwm, socket.linger = 2, 0  # a frame that has to queue is too old to use
    socket.bind(endpoint)

    def forward(message: bytes) -> None:
        socket.send(message, copy=False)

    rclpy.init()
    node = rclpy.create_node("railsight_bridge")
    node.create_subscription(PointCloud2, topic, forward, qos_profile_sensor_data, raw=True)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
