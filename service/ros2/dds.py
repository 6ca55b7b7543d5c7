"""A DDS participant that reads and writes serialised messages under ROS 2's names."""

import os
import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from ...stages.core.errors import InputError
from .discovery import Discovery, tied_to_loopback

try:
    from cyclonedds import core, domain, idl, pub, qos, sub, topic
except ImportError as error:
    raise InputError("ROS 2 needs Cyclone DDS, which is not installed; install railsight with '.[ros2]'") from error

TYPESTORE = get_typestore(Stores.ROS2_HUMBLE)  # these messages are the same in Jazzy and Kilted
LAST_DOMAIN = 232
NAME = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)
ANY_NAMES = qos.Policy.TypeConsistency.AllowTypeCoercion(True, True, True, False, False)  # some append `_` to members
RELIABLE = qos.Policy.Reliability.Reliable(0)
LATCHED = qos.Policy.Durability.TransientLocal
_library: Any = idl


class Membership(NamedTuple):
    participant: Any
    domain: Any  # which must outlive the participant
    discovery: Discovery


def topic_name(endpoint: str) -> str:
    if not NAME.fullmatch(name := endpoint.removeprefix("ros2:").rstrip("/")):
        raise InputError(f"{endpoint!r} is no ROS 2 name; write it as in ros2:/lidar_points")
    return name


def receive_buffer_bytes() -> int:
    """The most that the kernel holds for one socket."""
    return 2 * int(Path("/proc/sys/net/core/rmem_max").read_text())


class Reader:
    """Best effort, since a reliable reader would never match a sensor's best-effort writer.

    A `latched` one is reliable, and also gets what was sent before it came, as it must for /tf_static.
    """

    def __init__(self, name: str, message_type: str, depth: int, latched: bool = False) -> None:
        self.name = name
        self.message_type = message_type
        self._depth = depth
        delivery = (RELIABLE, LATCHED) if latched else (qos.Policy.Reliability.BestEffort,)
        policies = qos.Qos(*delivery, qos.Policy.History.KeepLast(depth), ANY_NAMES)
        self._reader = sub.DataReader(join_domain().participant, _topic(name, message_type), policies)
        self._any = core.ReadCondition(self._reader, core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any)
        self._waitset = core.WaitSet(join_domain().participant)
        self._waitset.attach(self._any)

    @property
    def lost(self) -> int:
        return self._reader.get_sample_lost_status().total_count

    @property
    def writers(self) -> int:
        return self._reader.get_subscription_matched_status().current_count

    def wait(self, timeout_s: float) -> bool:
        return self._waitset.wait(round(timeout_s * 1e9)) > 0

    def take(self) -> bytes | None:
        """The oldest message that is kept."""
        while samples := self._reader.take():
            if (message := getattr(samples[0], "message", None)) is not None:  # else a writer has left
                return message
        return None

    def take_all(self) -> list[bytes]:
        return [sample.message for sample in self._reader.take(self._depth) if hasattr(sample, "message")]


class Writer:
    """Reliable, which every reader matches. It keeps only the newest messages, so a slow reader holds nobody up."""

    def __init__(self, name: str, message_type: str, depth: int = 1, latched: bool = False) -> None:
        policies = qos.Qos(RELIABLE, qos.Policy.History.KeepLast(depth), *([LATCHED] if latched else []))
        self._writer = pub.DataWriter(join_domain().participant, _topic(name, message_type), policies)
        self._sample = _sample_type(message_type)

    @property
    def readers(self) -> int:
        return self._writer.get_publication_matched_status().current_count

    def write(self, message: bytes) -> bool:
        """Send the message. Returns False if it was dropped."""
        try:
            self._writer.write(self._sample.deserialize(message))
        except core.DDSException:
            return False
        return True

    def flush(self, timeout_s: float) -> None:
        self._writer.wait_for_acks(round(timeout_s * 1e9))


@cache
def join_domain() -> Membership:
    number = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not number.isdecimal() or int(number) > LAST_DOMAIN:
        raise InputError(f"ROS_DOMAIN_ID is {number[:20]!r}; give a whole number from 0 to {LAST_DOMAIN}")
    discovery = Discovery.of(os.environ)
    try:
        with tied_to_loopback() if discovery.is_local else nullcontext():
            configured = domain.Domain(int(number), discovery.cyclone_config())
            return Membership(domain.DomainParticipant(int(number)), configured, discovery)
    except (core.DDSException, UnicodeError) as error:
        raise InputError(f"cannot join the ROS 2 domain {number}: {error}; check CYCLONEDDS_URI") from error


def _topic(name: str, message_type: str) -> Any:
    return topic.Topic(join_domain().participant, f"rt{name}", _sample_type(message_type))


@cache
def _sample_type(message_type: str) -> Any:
    """It describes the message to peers, but keeps the bytes: Cyclone takes 300 ms to decode one cloud."""

    def deserialize(cls: Any, message: bytes, *_: object, **__: object) -> Any:
        sample = cls.__new__(cls)
        sample.message = message
        return sample

    sample_type = _idl_struct(message_type)
    sample_type.serialize = lambda sample, *_, **__: sample.message
    sample_type.deserialize = classmethod(deserialize)
    return sample_type


@cache
def _idl_struct(message_type: str) -> Any:
    package, _, name = message_type.split("/")
    members = {member: _idl_type(kind) for member, kind in TYPESTORE.fielddefs[message_type][1]}
    return _library.make_idl_struct(name, f"{package}::msg::dds_::{name}_", members)


def _idl_type(description: Any) -> Any:
    match description:
        case Nodetype.NAME, message_type:
            return _idl_struct(message_type)
        case Nodetype.ARRAY, (element, length):
            return _library.types.array[_idl_type(element), length]
        case Nodetype.SEQUENCE, (element, _):
            return _library.types.sequence[_idl_type(element)]
        case _, (name, _):
            return {"string": str, "bool": bool}.get(name) or getattr(_library.types, name)
