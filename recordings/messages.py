"""The ROS messages that a drive holds."""

CDR_LITTLE_ENDIAN = b"\0\1\0\0"
MCAP_MAGIC = b"\x89MCAP0\r\n"

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
SPEED_TYPE = "std_msgs/msg/Float64"
SPEED_SUFFIX = "/speed_mps"  # after the cloud's topic: the odometer's speed, for the cloud that comes next

_NEXT = "=" * 80 + "\nMSG:"
DEFINITIONS = {
    SPEED_TYPE: "float64 data\n",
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
{_NEXT} std_msgs/Header
builtin_interfaces/Time stamp
string frame_id
{_NEXT} builtin_interfaces/Time
int32 sec
uint32 nanosec
{_NEXT} sensor_msgs/PointField
string name
uint32 offset
uint8 datatype
uint32 count
""",
}
