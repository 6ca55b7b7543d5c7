"""Which sensor a packet is from."""

from ...stages.core.arrays import U8
from ..source import CalibrationError
from .calibration import Sources
from .hesai import Hesai
from .hesai_models import describe_unknown, layout_of
from .ouster import Ouster, is_ouster
from .sensor import Sensor
from .velodyne import Velodyne, is_velodyne

OTHER_MAKERS = {b"\x55\xaa": "a RoboSense sensor", b"\x6a\x17": "a Seyond sensor", b"STDV": "a Cepton sensor"}


def known_model(packet: U8) -> str | None:
    """The sensor's maker and model, as far as the packet alone tells. None if it cannot be decoded."""
    if layout := layout_of(packet):
        return f"Hesai {layout.model.name}"
    return "Velodyne" if is_velodyne(packet) else "Ouster" if is_ouster(packet) else None


def unknown_model(packet: U8) -> str | None:
    """What a packet that cannot be decoded seems to be from, if that is a LiDAR."""
    start = packet[:4].tobytes()
    return describe_unknown(packet) or next(
        (name for mark, name in OTHER_MAKERS.items() if start.startswith(mark)), None
    )


def open_sensor(packet: U8, sources: Sources) -> Sensor:
    """The decoder for a packet of a known model. Raises `CalibrationError`."""
    if layout := layout_of(packet):
        return Hesai(layout, packet, sources)
    if sources.firing_times:
        raise CalibrationError(f"sensor.firing_times is a Hesai's file, and these are {known_model(packet)} packets")
    return Velodyne(packet, sources) if is_velodyne(packet) else Ouster(packet, sources)
