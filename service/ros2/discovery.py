"""Whom Cyclone DDS may talk to. Topics can be forged, so that is this machine unless the user names more."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

import structlog

from ...stages.core.errors import InputError

LOOPBACK = "127.0.0.1"
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PEERS = "ROS_STATIC_PEERS"
OWN_CONFIG = "CYCLONEDDS_URI"
WIDE_RANGES = ("", "SUBNET", "SYSTEM_DEFAULT")  # ROS sets SUBNET by itself, so it is no choice of the user's
# Makers describe one message in ways that fail each other's checks. ROS goes by the type's name, and so do we.
# These are RTI's Connext, eProsima's Fast DDS and Cyclone DDS.
COMMON = (
    '<Internal><SocketReceiveBufferSize max="64MiB"/></Internal>'
    "<Compatibility><IgnoreTypeInformation>1.1,1.15,1.16</IgnoreTypeInformation></Compatibility>"
)


@dataclass(frozen=True)
class Discovery:
    peers: tuple[str, ...] = ()  # IPv4 addresses that are asked besides this machine
    own_config: str = ""  # the user's settings for Cyclone, in place of ours
    is_off: bool = False

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Discovery":
        """As ROS does, it takes any range that it does not know for LOCALHOST."""
        discovery_range = environment.get(RANGE, "").strip().upper()
        if discovery_range == "OFF":
            return cls(is_off=True)
        if environment.get("ROS_LOCALHOST_ONLY", "").strip() == "1":
            return cls()
        names = environment.get(PEERS, "").replace(",", ";").split(";")
        peers = tuple(_address(name.strip()) for name in names if name.strip())
        return cls(peers, environment.get(OWN_CONFIG, "") if discovery_range in WIDE_RANGES else "")

    @property
    def is_local(self) -> bool:
        return not self.own_config and not self._remote_peers

    @property
    def advice(self) -> str:
        """What to set when nobody is found."""
        if self.is_off:
            return f"{RANGE} is OFF, so no node can be found; unset it"
        if self.own_config:
            return f"check the topic's name, ROS_DOMAIN_ID and {OWN_CONFIG}"
        return (
            "check the topic's name and ROS_DOMAIN_ID. railsight uses no multicast, so start a Humble node on this "
            f"machine with ROS_LOCALHOST_ONLY=1; for a node on another machine, give railsight its address in {PEERS}"
        )

    def cyclone_config(self) -> str:
        """Cyclone reads several documents in turn, so the user's own may follow and override ours."""
        if self.own_config:
            return ",".join([_document(COMMON + (_asking(self.peers) if self.peers else "")), self.own_config])
        addresses = dict.fromkeys([*map(_own_address_towards, self._remote_peers), LOOPBACK])
        interfaces = "".join(f'<NetworkInterface address="{address}"/>' for address in addresses)
        large_messages = "<MaxMessageSize>65500B</MaxMessageSize>" if self.is_local else ""
        unicast = f"<Interfaces>{interfaces}</Interfaces><AllowMulticast>false</AllowMulticast>"
        general = f"<General>{unicast}{large_messages}</General>"
        alone = "<Discovery><ParticipantIndex>none</ParticipantIndex></Discovery>"  # on ports that nobody can guess
        return _document(COMMON + general + (alone if self.is_off else _asking((LOOPBACK, *self.peers))))

    @property
    def _remote_peers(self) -> list[str]:
        return [peer for peer in self.peers if not IPv4Address(peer).is_loopback]


@contextmanager
def tied_to_loopback() -> Iterator[None]:
    """Cyclone listens on every address, whatever its settings. The UDP sockets opened in here hear only loopback."""
    before = _open_sockets()
    yield
    for descriptor, _ in _open_sockets() - before:
        with socket.socket(fileno=os.dup(descriptor)) as opened:
            if opened.family == socket.AF_INET and opened.type == socket.SOCK_DGRAM:
                try:
                    opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                except OSError as error:  # before Linux 5.7, it takes a privilege
                    cause = f"DDS listens on every network ({error.strerror}); close its ports with a firewall"
                    structlog.get_logger().warning("dds_exposed", cause=cause)


def _open_sockets() -> set[tuple[int, str]]:
    """This process's sockets, each as its descriptor and its name in the kernel."""
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # closed since the listing, as the listing's own is
            found.add((int(link.name), link.readlink().name))
    return {(descriptor, name) for descriptor, name in found if name.startswith("socket:")}


def _document(settings: str) -> str:
    return f"<CycloneDDS><Domain>{settings}</Domain></CycloneDDS>"


def _asking(addresses: tuple[str, ...]) -> str:
    """Without multicast, each address is asked on the ports of its first participants, however long it is silent."""
    peers = "".join(f'<Peer address="{address}" PruneDelay="inf"/>' for address in dict.fromkeys(addresses))
    indices = "<ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>"
    return f"<Discovery>{indices}<Peers>{peers}</Peers></Discovery>"


def _address(name: str) -> str:
    try:
        return socket.gethostbyname(name)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{PEERS} holds {name[:60]!r}, which is no IPv4 address or known name; write it as in 10.0.0.2;10.0.0.3"
        ) from error


def _own_address_towards(peer: str) -> str:
    """Connecting a UDP socket sends nothing, but has the kernel choose the route."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((peer, 7400))
            return probe.getsockname()[0]
    except OSError as error:
        raise InputError(
            f"{PEERS} holds {peer}, which cannot be reached: {error.strerror}; check the network"
        ) from error
