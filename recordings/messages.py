"""The ROS messages that a drive holds."""

MCAP_MAGIC = b"\x89MCAP0\r\n"

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
NUMBER_TYPE = "std_msgs/msg/Float64"
TEXT_TYPE = "std_msgs/msg/String"
TRANSFORMS_TYPE = "tf2_msgs/msg/TFMessage"
VECTOR_TYPE = "geometry_msgs/msg/Vector3"
# What a PointCloud2 has no place for goes on a topic under the cloud's, just before the cloud that it belongs to.
SIDE_FIELDS = {
    "speed_mps": NUMBER_TYPE,
    "yaw_rate_dps": NUMBER_TYPE,
    "route": TEXT_TYPE,
    "sensor_state": TEXT_TYPE,
    "gradient_percent": NUMBER_TYPE,
    "deceleration_mps2": NUMBER_TYPE,
    "imu_mps2": VECTOR_TYPE,
}

_NEXT = "=" * 80 + "\nMSG:"
_HEADER = f"""\
{_NEXT} std_msgs/Header
builtin_interfaces/Time stamp
string frame_id
{_NEXT} builtin_interfaces/Time
int32 sec
uint32 nanosec
"""
DEFINITIONS = {
    NUMBER_TYPE: "float64 data\n",
    TEXT_TYPE: "string data\n",
    VECTOR_TYPE: "float64 x\nfloat64 y\nfloat64 z\n",
    TRANSFORMS_TYPE: f"""\
geometry_msgs/TransformStamped[] transforms
{_NEXT} geometry_msgs/TransformStamped
std_msgs/Header header
string child_frame_id
geometry_msgs/Transform transform
{_HEADER}{_NEXT} geometry_msgs/Transform
geometry_msgs/Vector3 translation
geometry_msgs/Quaternion rotation
{_NEXT} geometry_msgs/Vector3
float64 x
float64 y
float64 z
{_NEXT} geometry_msgs/Quaternion
float64 x
float64 y
float64 z
float64 w
""",
    CLOUD_TYPE: f"""\
std_msgs/Header header
uint32 height
uint32 width
sensor_msgs/PointField[] fields
bool is_bigendian
uint32 point_step
uint32 row_step
uint8[] data
bool is_dense
{_HEADER}{_NEXT} sensor_msgs/PointField
string name
uint32 offset
uint8 datatype
uint32 count
""",
}
