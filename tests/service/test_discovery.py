"""Whom DDS talks to. Every participant here stays on loopback, with no multicast."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from railsight.pipeline import InputError
from railsight.service.ros2 import discovery
from railsight.service.ros2.discovery import OWN_CONFIG, PEERS, RANGE, Discovery

USERS_OWN = "file:///etc/cyclone.xml"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, Discovery()),
        ({RANGE: "SUBNET"}, Discovery()),
        ({RANGE: "SUBNET", OWN_CONFIG: USERS_OWN}, Discovery(own_config=USERS_OWN)),
        ({RANGE: "LOCALHOST", OWN_CONFIG: USERS_OWN}, Discovery()),
        ({RANGE: "misspelt", OWN_CONFIG: USERS_OWN}, Discovery()),
        ({RANGE: "LOCALHOST", PEERS: "127.0.0.2; localhost;"}, Discovery(("127.0.0.2", "127.0.0.1"))),
        ({RANGE: "OFF", PEERS: "127.0.0.2", OWN_CONFIG: USERS_OWN}, Discovery(is_off=True)),
        ({"ROS_LOCALHOST_ONLY": "1", PEERS: "127.0.0.2", OWN_CONFIG: USERS_OWN}, Discovery()),
    ],
)
def test_the_range_only_ever_narrows(environment, expected):
    assert Discovery.of(environment) == expected


def test_a_peer_on_another_machine_opens_only_the_network_that_leads_to_it(monkeypatch):
    monkeypatch.setattr(discovery, "_own_address_towards", {"192.0.2.7": "192.0.2.1"}.get)
    remote = Discovery(peers=("192.0.2.7",))
    parts = 'NetworkInterface address="192.0.2.1"', 'Peer address="192.0.2.7"', "<AllowMulticast>false"
    assert all(part in remote.cyclone_config() for part in parts) and not remote.is_local


def test_a_peer_that_is_no_address_is_refused():
    with pytest.raises(InputError, match=PEERS):
        Discovery.of({PEERS: "a..b"})


OTHER_MAKERS_WRITER = """
import time
from dataclasses import dataclass
from cyclonedds import domain, idl, pub, topic
from railsight.service.ros2.dds import join_domain

@dataclass
class Text(idl.IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str
    unknown_to_us: int

participant = join_domain().participant
writer = pub.DataWriter(participant, topic.Topic(participant, "rt/text", Text))
while True:
    writer.write(Text("hello", 1))
    time.sleep(0.05)
"""
READER = """
from railsight.service.ros2.dds import Reader
reader = Reader("/text", "std_msgs/msg/String", 1)
print(reader.wait(60) and b"hello" in reader.take())
"""
DEVICES = """
import os, socket
from railsight.service.ros2 import dds, discovery
dds.join_domain()
for descriptor, _ in discovery._open_sockets():
    with socket.socket(fileno=os.dup(descriptor)) as opened:
        if opened.family == socket.AF_INET:
            print(opened.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))
"""


@contextmanager
def running(script, **variables):
    pytest.importorskip("cyclonedds", reason="Cyclone DDS is not installed; it has no wheel for aarch64 or Python 3.14")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "CYCLONEDDS_"))}
    environment = inherited | {"ROS_DOMAIN_ID": str(200 + os.getpid() % 30)} | variables
    with subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout
        finally:
            process.kill()


def test_a_writer_that_describes_the_type_in_another_way_is_heard():
    with running(OTHER_MAKERS_WRITER), running(READER, **{PEERS: "127.0.0.2"}) as heard:
        assert heard.read().split() == ["True"]


@pytest.mark.parametrize("discovery_range", ["SUBNET", "OFF"])
def test_its_sockets_hear_only_loopback(discovery_range):
    with running(DEVICES, **{RANGE: discovery_range}) as devices:
        assert set(devices.read().split()) == {repr(b"lo\0")}
