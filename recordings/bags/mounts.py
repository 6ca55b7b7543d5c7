"""The transforms in a bag that say how things are mounted, on whichever topics they were recorded."""

from collections import defaultdict

import numpy as np

from ..source import losing, some
from ..transforms import WORLD_FRAMES, Link, base_name, read_links
from .parts import Parts

STATIC_MESSAGES = 100  # read from /tf_static, to which each publisher sends one message
WATCHED_S = 5.0  # /tf is watched this long; a mount is repeated there at least once a second
WATCHED_MESSAGES = 5000
FIXED_WITHIN = 1e-4  # metres, or radians


def fixed_links(parts: Parts, cloud_topic: str, notes: list[str]) -> dict[str, Link]:
    """The fixed transforms, by their child frame.

    Where topics differ, the cloud's own namespace wins over others, and /tf_static over /tf.
    """
    ranked: dict[tuple[int, bool], list[str]] = defaultdict(list)
    for topic in parts.topics:
        if base_name(topic.type).lower() == "tfmessage":
            namespace = topic.name.rpartition("/")[0]
            nearness = len(namespace) if cloud_topic.startswith(f"{namespace}/") else -1
            ranked[nearness, _is_static(topic.name)].append(topic.name)
    links: dict[str, Link] = {}
    for _, topics in sorted(ranked.items(), reverse=True):
        versions: dict[str, list[Link]] = defaultdict(list)
        for topic in topics:
            for child, link in _links_on(parts, topic, notes).items():
                versions[child].append(link)
        for child in sorted(versions.keys() - links.keys()):
            if _agree(versions[child]):
                links[child] = versions[child][0]
            else:
                notes.append(f"{some(topics)} disagree on {child!r}; set sensor.position_m and sensor.rotation_deg")
    return links


def _links_on(parts: Parts, topic: str, notes: list[str]) -> dict[str, Link]:
    """The fixed transforms of one topic.

    On /tf, those that change are left out, and so is the vehicle's place in the world, even while it stands.
    """
    is_static = _is_static(topic)
    versions: dict[str, list[Link]] = defaultdict(list)
    faults: list[str] = []
    first = None
    for message in parts.first(topic, STATIC_MESSAGES if is_static else WATCHED_MESSAGES):
        if first and (message.data == first.data if is_static else message.log_ns > first.log_ns + WATCHED_S * 1e9):
            break
        first = first or message
        with losing(faults, topic):
            for child, link in read_links(message.unpacked(), message.encoding).items():
                versions[child].append(link)
    notes += [f"{fault}; it is not used" for fault in faults[:1]]
    return {
        child: links[-1]
        for child, links in versions.items()
        if is_static or (_agree(links) and base_name(links[0].parent) not in WORLD_FRAMES)
    }


def _is_static(topic: str) -> bool:
    return "static" in base_name(topic)


def _agree(links: list[Link]) -> bool:
    same_parent = len({link.parent for link in links}) == 1
    return same_parent and bool(np.ptp([link.to_parent for link in links], axis=0).max() < FIXED_WITHIN)
