"""Made-up packets of each family, written from the makers' layouts, and captures of them."""

import json
import struct
import zlib

import numpy as np

from railsight.recordings.packets.encoder import angles_csv, encode
from tests.recordings import files

FIRINGS, ELEVATION_RAD = 360, np.radians(np.linspace(14, -25, 128))
ANGLES = angles_csv(ELEVATION_RAD, np.zeros(128))
SENDER = "192.168.1.201"


def range_m(azimuth_rad):
    return 10 + 2 * np.sin(3 * azimuth_rad)


def returns(cloud):
    xyz = files.table(cloud.points, "xyz")
    return xyz[xyz.any(axis=1)]


def same_sweeps(one, other):
    return [cloud.points.tobytes() for cloud in one] == [cloud.points.tobytes() for cloud in other]


MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
PANDAR128_CRCS = (12, 784), (789, 801), (805, 857)


def crc(data):
    """CRC-32/MPEG-2, which is zlib's with every bit order mirrored and no final inversion."""
    return (zlib.crc32(data.translate(MIRRORED)) ^ 0xFFFFFFFF).to_bytes(4).translate(MIRRORED)


def patched(packet, at, data, crcs=()):
    packet = packet[:at] + data + packet[at + len(data) :]
    for start, end in crcs:
        packet = patched(packet, end, crc(packet[start:end]))
    return packet


def pandar128(turns=3):
    """A degree a packet, in a room whose range depends on the azimuth alone."""
    firing = np.arange(turns * FIRINGS)
    azimuth_rad = np.radians(firing % FIRINGS)
    ranges_m = np.broadcast_to(range_m(azimuth_rad)[:, None, None], (len(firing), 2, 128))
    rows = encode(azimuth_rad, ranges_m, np.full((len(firing), 128), 40), 1.7e9 + firing / FIRINGS / 10, 0)
    return [row.tobytes() for row in rows], ".csv", ANGLES


def xt32(turns=3):
    packets = []
    for first in range(0, turns * FIRINGS, 8):
        azimuths = [(first + k) % FIRINGS for k in range(8)]
        echoes = (struct.pack("<HBx", round(range_m(np.radians(one)) / 0.004), 40) * 32 for one in azimuths)
        blocks = b"".join(struct.pack("<H", 100 * one) + echo for one, echo in zip(azimuths, echoes, strict=True))
        tail = bytes(10) + struct.pack(
            "<BH6BIBI", 0x37, 600, 124, 5, 1, 12, 0, 0, first * 10**5 // FIRINGS, 0x42, first // 8
        )
        packets.append(bytes([0xEE, 0xFF, 6, 1, 0, 0, 32, 8, 0, 4, 2, 1]) + blocks + tail)
    return packets, ".csv", "Channel,Elevation,Azimuth\n" + "".join(f"{k + 1},{15 - k},0\n" for k in range(32))


def qt128(turns=3):
    packets = []
    for firing in range(turns * FIRINGS):
        echo = struct.pack("<HBx", round(range_m(np.radians(firing)) / 0.004), 40)
        body = (struct.pack("<H", firing % FIRINGS * 100) + echo * 128) * 2
        tail = bytes(12) + struct.pack("<BH6BIBI", 0x39, 600, 124, 5, 1, 12, 0, 0, firing * 10**5 // FIRINGS, 0, firing)
        head = bytes([0xEE, 0xFF, 3, 2, 3, 0, 128, 2, 1, 4, 2, 0x15])
        packets.append(head + body + crc(body) + b"\1" + bytes(12) + crc(bytes(12)) + tail + crc(tail))
    return packets, ".csv", angles_csv(np.radians(np.linspace(-52, 52, 128)), np.zeros(128))


def ouster(turns=3, packet_columns=16, pixel=lambda range_mm: struct.pack("<IB7x", range_mm, 40), **settings):
    packets = []
    for first in range(0, turns * 512, packet_columns):
        columns = b""
        for column in range(first, first + packet_columns):
            pixels = pixel(round(1000 * range_m(np.pi / 2 + 2 * np.pi * column / 512))) * 16
            columns += struct.pack("<QHH", 10**9 + column * 10**8 // 512, column % 512, 1) + pixels
        header = "<B3xI24x" if settings.get("header_type") == "FUSA" else "<HH28x"
        packets.append(struct.pack(header, 1, first // 512) + columns + bytes(32))
    metadata = {
        "beam_altitude_angles": list(range(15, -17, -2)),
        "beam_azimuth_angles": [0] * 16,
        "columns_per_packet": packet_columns,
        "lidar_mode": "512x10",
        "udp_profile_lidar": "RNG19_RFL8_SIG16_NIR16",
        "lidar_to_sensor_transform": np.eye(4).ravel().tolist(),
    }
    return packets, ".json", json.dumps(metadata | settings)


def vlp16(turns=3):
    packets = []
    for first in range(0, turns * 900, 12):
        azimuths = [(first + k) % 900 * 40 for k in range(12)]
        echoes = (struct.pack("<HB", round(range_m(np.radians(one / 100 + 90)) / 0.002), 40) * 32 for one in azimuths)
        blocks = b"".join(struct.pack("<HH", 0xEEFF, one) + echo for one, echo in zip(azimuths, echoes, strict=True))
        packets.append(blocks + struct.pack("<IBB", first * 10**5 // 900, 0x37, 0x22))
    return packets, ".txt", ""


FAMILIES = {"pandar128": pandar128, "qt128": qt128, "xt32": xt32, "ouster": ouster, "vlp16": vlp16}


def ethernet(payload, number, sender=SENDER, vlan=False, most_bytes=65000):
    """The frames of one datagram. `sender` may end in the port that it sends to."""
    sender, _, port = sender.partition(":")
    udp = struct.pack(">HHHH", 10000, int(port or 2368), 8 + len(payload), 0) + payload
    for start in range(0, len(udp), most_bytes):
        piece, more = udp[start : start + most_bytes], 0x2000 * (start + most_bytes < len(udp))
        head = struct.pack(">BxHHHBB2x", 0x45, 20 + len(piece), number % 2**16, more | start // 8, 64, 17)
        yield (
            bytes(12) + b"\x81\0\0\5" * vlan + b"\x08\0" + head + bytes(map(int, sender.split("."))) + bytes(4) + piece
        )


def capture(path, packets, senders=None, snap_bytes=65535, first_number=0, **how):
    """pcap or pcapng, by the suffix."""
    frames = [
        (round(1.7e15) + 278 * (first_number + number), frame[:snap_bytes], len(frame))
        for number, packet in enumerate(packets)
        for frame in ethernet(packet, number, senders[number] if senders else SENDER, **how)
    ]

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    if path.suffix == ".pcapng":
        head = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(1, struct.pack("<HHI", 1, 0, 0))
        records = (block(6, struct.pack("<5I", 0, *divmod(t, 2**32), len(f), n) + f) for t, f, n in frames)
    else:
        head = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)
        records = (struct.pack("<4I", *divmod(t, 10**6), len(f), n) + f for t, f, n in frames)
    path.write_bytes(head + b"".join(records))
    return path


def recorded(folder, family="pandar128", name="ride.pcap", change=list, **how):
    """`family` is a name, or what one of the families returns."""
    packets, suffix, calibration = FAMILIES[family]() if isinstance(family, str) else family
    (folder / f"ride{suffix}").write_text(calibration)
    return capture(folder / name, change(packets), **how)
