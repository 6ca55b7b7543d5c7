"""Made-up packets of each family, written from the makers' layouts, and captures of them."""

import json
import struct

import numpy as np

from railsight.recordings.packets.encoder import angles_csv, encode

FIRINGS, ELEVATION_RAD = 360, np.radians(np.linspace(14, -25, 128))
ANGLES = angles_csv(ELEVATION_RAD, np.zeros(128))
SENDER = "192.168.1.201"


def range_m(azimuth_rad):
    return 10 + 2 * np.sin(3 * azimuth_rad)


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


def ouster(turns=3):
    packets = []
    for first in range(0, turns * 512, 16):
        columns = b""
        for column in range(first, first + 16):
            pixel = struct.pack("<IB7x", round(1000 * range_m(np.pi / 2 + 2 * np.pi * column / 512)), 40)
            columns += struct.pack("<QHH", 10**9 + column * 10**8 // 512, column % 512, 1) + pixel * 16
        packets.append(struct.pack("<HH28x", 1, first // 512) + columns + bytes(32))
    metadata = {
        "beam_altitude_angles": list(range(15, -17, -2)),
        "beam_azimuth_angles": [0] * 16,
        "lidar_mode": "512x10",
        "udp_profile_lidar": "RNG19_RFL8_SIG16_NIR16",
        "lidar_to_sensor_transform": np.eye(4).ravel().tolist(),
    }
    return packets, ".json", json.dumps(metadata)


def vlp16(turns=3):
    packets = []
    for first in range(0, turns * 900, 12):
        azimuths = [(first + k) % 900 * 40 for k in range(12)]
        echoes = (struct.pack("<HB", round(range_m(np.radians(one / 100 + 90)) / 0.002), 40) * 32 for one in azimuths)
        blocks = b"".join(struct.pack("<HH", 0xEEFF, one) + echo for one, echo in zip(azimuths, echoes, strict=True))
        packets.append(blocks + struct.pack("<IBB", first * 10**5 // 900, 0x37, 0x22))
    return packets, ".txt", ""


FAMILIES = {"pandar128": pandar128, "xt32": xt32, "ouster": ouster, "vlp16": vlp16}


def ethernet(payload, number, sender=SENDER, vlan=False, most_bytes=65000):
    """The frames of one datagram."""
    udp = struct.pack(">HHHH", 10000, 2368, 8 + len(payload), 0) + payload
    for start in range(0, len(udp), most_bytes):
        piece, more = udp[start : start + most_bytes], 0x2000 * (start + most_bytes < len(udp))
        head = struct.pack(">BxHHHBB2x", 0x45, 20 + len(piece), number % 2**16, more | start // 8, 64, 17)
        yield (
            bytes(12) + b"\x81\0\0\5" * vlan + b"\x08\0" + head + bytes(map(int, sender.split("."))) + bytes(4) + piece
        )


def capture(path, packets, senders=None, **how):
    """pcap or pcapng, by the suffix."""
    frames = [
        (round(1.7e15) + 278 * number, frame)
        for number, packet in enumerate(packets)
        for frame in ethernet(packet, number, senders[number] if senders else SENDER, **how)
    ]

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    if path.suffix == ".pcapng":
        head = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(1, struct.pack("<HHI", 1, 0, 0))
        records = (block(6, struct.pack("<5I", 0, *divmod(t, 2**32), len(f), len(f)) + f) for t, f in frames)
    else:
        head = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)
        records = (struct.pack("<4I", *divmod(t, 10**6), len(f), len(f)) + f for t, f in frames)
    path.write_bytes(head + b"".join(records))
    return path


def recorded(folder, family="pandar128", name="ride.pcap", change=list, **how):
    packets, suffix, calibration = FAMILIES[family]()
    (folder / f"ride{suffix}").write_text(calibration)
    return capture(folder / name, change(packets), **how)
