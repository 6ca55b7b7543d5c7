import itertools
import stat
from contextlib import closing

import pytest

from benchmarks.live_rig import ANY_PORT
from railsight.pipeline import InputError
from railsight.service.live import keys, sockets
from railsight.service.live.inputs.subscription import Subscription
from tests.service.live.messages import packed


@pytest.fixture
def pairs(tmp_path):
    return {name: keys.make_keys(tmp_path / name) for name in ("sensor", "service", "stranger")}


@pytest.fixture
def publisher(pairs, log):
    own = keys.server_keys(pairs["sensor"][1], [pairs["service"][0]])
    with sockets.bound(sockets.RESULTS, ANY_PORT, own, log) as socket:
        yield socket


def attempts(publisher, client, log):
    """What the client receives, each time a frame is published."""
    with closing(Subscription(publisher.last_endpoint.decode(), client, log, backlog=2)) as subscription:
        subscription.subscribe()
        for _ in range(3000):
            publisher.send(packed())
            yield subscription.receive(0.02)


def assert_refused(publisher, client, log):
    with closing(attempts(publisher, client, log)) as received:
        assert not any(itertools.takewhile(lambda _: "input_refused" not in log.faults, received))
        assert "input_refused" in log.faults
        assert not any(itertools.islice(received, 10))


def test_an_allowed_key_receives(publisher, pairs, log):
    assert any(attempts(publisher, keys.client_keys(pairs["service"][1], pairs["sensor"][0]), log))


@pytest.mark.parametrize(
    ("own", "expected"),
    [("stranger", "sensor"), ("service", "stranger"), (None, None)],
    ids=["unlisted", "pinned", "none"],
)
def test_a_wrong_key_at_either_end_passes_no_frame(publisher, pairs, log, own, expected):
    client = own and keys.client_keys(pairs[own][1], pairs[expected][0])
    assert_refused(publisher, client, log)
    assert ("subscriber_refused" in log.faults) == (own == "stranger")


def test_a_publisher_without_keys_is_not_believed(pairs, log):
    client = keys.client_keys(pairs["service"][1], pairs["sensor"][0])
    with sockets.bound(sockets.RESULTS, ANY_PORT, None, log) as plain:
        assert_refused(plain, client, log)


def test_a_secret_is_private_and_never_overwritten(pairs, tmp_path):
    assert stat.S_IMODE(pairs["sensor"][1].stat().st_mode) == 0o600
    with pytest.raises(InputError, match="exist already"):
        keys.make_keys(tmp_path / "sensor")


def test_a_folder_allows_each_key_in_it(pairs, tmp_path):
    assert len(keys.server_keys(pairs["sensor"][1], [tmp_path]).allowed) == 3


def test_keys_that_protect_nothing_are_refused(pairs, tmp_path):
    (public, secret), empty, junk = pairs["sensor"], tmp_path / "empty", tmp_path / "junk"
    empty.mkdir()
    junk.write_text('public-key = "short"')
    for own, allowed, cause in (
        (None, public, "own key"),
        (public, public, "only a public key"),
        (secret, empty, r"no \.key file"),
        (secret, junk, "wrong length"),
        (secret, tmp_path / "absent.key", "cannot read"),
    ):
        with pytest.raises(InputError, match=cause):
            keys.server_keys(own, [allowed])
    with pytest.raises(InputError, match="protects nothing"):
        keys.refuse_idle_key(secret, None, None, needs="--allow")


@pytest.mark.parametrize(
    ("endpoint", "exposed"),
    [
        ("tcp://127.0.0.1:1", False),
        ("tcp://[::1]:1", False),
        ("ipc://a", False),
        ("tcp://*:1", True),
        ("tcp://cab:1", True),
    ],
)
def test_a_link_beyond_loopback_without_keys_is_logged(endpoint, exposed, log):
    sockets.warn_if_exposed(endpoint, None, log)
    assert ("link_unprotected" in log.faults) == exposed
