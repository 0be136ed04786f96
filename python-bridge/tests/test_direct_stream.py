"""A private server's lanes travel on its direct socket, and behave as they do over gRPC."""

import os
import resource
import signal
import socket
import stat
import threading
from contextlib import ExitStack
from pathlib import Path
from queue import Empty
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, refused

import rigline
from rigline._connection.stream import Stream
from rigline._stepping.fast_path.direct_stream import DirectStream, _Inbox, _Outbox
from rigline._wire.fast_path.quick_poll import QuickPoll
from rigline._wire.messages import pb

NOISY = [{"contract": {"use": "observation_noise", "std": 0.1}}]


def framed(message):
    return len(message).to_bytes(4, "little") + message


def direct_path(rig):
    return rig.address.removeprefix("unix:") + ".lanes"


def test_both_ways_give_the_same_steps(rig):
    with rigline.connect(rig.address) as shared:
        direct, grpc = (each.make_vec("cartpole", 32, wrappers=NOISY) for each in (rig, shared))
        assert isinstance(direct._lanes.stream._stream, DirectStream)
        assert isinstance(grpc._lanes.stream._stream, Stream)
        assert_same(direct.reset(seed=3), grpc.reset(seed=3))
        for actions in np.random.default_rng(0).integers(2, size=(60, 32)):
            assert_same(direct.step(actions), grpc.step(actions))


def test_only_the_owner_can_open_the_socket(rig):
    assert stat.S_IMODE(Path(direct_path(rig)).stat().st_mode) & 0o077 == 0


def test_more_environments_than_the_process_may_have_open_files(rig):
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = 2 * len(list(Path("/dev/fd").iterdir())) + 20
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, usual[1]))
    try:
        with ExitStack() as stack:
            envs = [stack.enter_context(rig.make("cartpole")) for _ in range(most)]
            assert_same(envs[-1].reset(seed=1), envs[0].reset(seed=1))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


def test_sending_never_waits_for_a_server_that_waits_for_its_reader(rig):
    count = 6000
    with rig.make_vec("cartpole", count) as envs:
        envs.reset(seed=0)
        envs.send(np.zeros(count, int), apart=True)
        assert sorted(envs.recv(at_least=count)[0]) == list(range(count))


def test_a_frame_that_is_no_request_ends_the_call_with_an_error(rig):
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(direct_path(rig))
        raw.sendall(framed(b"\xff\xff\xff"))
        inbox = _Inbox(raw)
        assert inbox.take(10) == b""
        assert "not a valid message" in pb.Error.FromString(inbox.take(10)).message


def test_the_limits_hold(tmp_path):
    config = tmp_path / "serve.yaml"
    config.write_text("limits: {message_mb: 1, streams: 2}")
    with rigline.serve(config=config) as rig:
        first, second = rig.make("cartpole"), rig.make("cartpole")
        with refused("unavailable", "limits.streams"):
            rig.make("cartpole")
        with refused("invalid_argument", "limits.message_mb"):
            first.reset(options={"padding": "x" * 3_000_000})
        assert second.reset(seed=0)[0].shape == (4,)


@given(st.lists(st.binary(max_size=9), min_size=1, max_size=4), st.integers(1, 7), st.booleans())
def test_frames_arrive_whole_however_they_are_cut(messages, size, ends_waiting):
    data, got = b"".join(map(framed, messages)), []
    ours, theirs = socket.socketpair()
    with ours, theirs:
        inbox = _Inbox(ours)
        for start in range(0, len(data), size):
            theirs.sendall(data[start : start + size])
            if ends_waiting and start + size >= len(data):
                got += [inbox.take(None) for _ in messages[len(got) :]]
            with pytest.raises(Empty):
                while True:
                    got.append(inbox.take(0))
        theirs.close()
        with pytest.raises(EOFError):
            inbox.take(None)
    assert got == messages


def test_interruptions_do_not_lose_the_place_in_the_stream():
    messages = [bytes([index]) * 300_000 for index in range(40)]
    ours, theirs = socket.socketpair()
    outbox, inbox, got, interruptions = _Outbox(theirs), _Inbox(ours), [], []

    def interrupt(_, frame):
        if frame.f_code.co_filename.endswith("/direct_stream.py"):
            interruptions.append(1)
            raise KeyboardInterrupt

    def send_slowly():
        for message in messages:
            for half in (framed(message)[:1000], framed(message)[1000:]):
                outbox.put(half)
                threading.Event().wait(0.002)
        outbox.put(framed(b""))

    sender = threading.Thread(target=send_slowly)
    usual = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    try:
        sender.start()
        while got[-1:] != [b""]:
            try:
                got.append(inbox.take(None))
            except KeyboardInterrupt:
                continue
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
        sender.join()
        ours.close()
        theirs.close()
    assert interruptions
    assert got == [*messages, b""]


def test_it_polls_for_quick_answers_and_sleeps_for_slow_ones(monkeypatch):
    clock, due, ways = [0.0], [0.0], set()
    monkeypatch.setattr("rigline._wire.fast_path.quick_poll.perf_counter", lambda: clock[0])

    def poll(timeout):
        ways.add("polls" if timeout == 0 else "sleeps")
        clock[0] = clock[0] + 0.0001 if timeout == 0 else due[0]
        return clock[0] >= due[0]

    def wait_for(seconds, may_spin=True):
        due[0] = clock[0] + seconds
        ways.clear()
        assert quick.wait(may_spin)
        return set(ways)

    quick, both = QuickPoll(SimpleNamespace(poll=poll)), {"polls", "sleeps"}
    found = [wait_for(each) for each in (0.0003, 1, 1, 1, 0.0003, 0.0003)]
    assert found == [{"polls"}, both, both, {"sleeps"}, {"sleeps"}, {"polls"}]
    assert wait_for(0.0003, may_spin=False) == {"sleeps"}


def test_a_trainer_polls_only_where_no_worker_needs_its_core(rig):
    for env, polls in [("cartpole", True), ("gym:CartPole-v1", False)]:
        with rig.make(env) as one:
            assert one._lanes.stream._stream._inbox.may_spin == polls


@pytest.mark.parametrize("timeout", [None, 600])
def test_a_reader_wakes_when_its_socket_is_closed_and_the_number_reused(monkeypatch, timeout):
    monkeypatch.setattr("rigline._stepping.fast_path.direct_stream._MAX_SLEEP_SECONDS", 0.01)
    ours, theirs = socket.socketpair()
    inbox, number = _Inbox(ours), ours.fileno()
    silent, its_peer = socket.socketpair()
    with theirs, silent, its_peer:
        os.dup2(silent.fileno(), ours.detach())
        with socket.socket(fileno=number), pytest.raises(OSError, match="Bad file descriptor"):
            inbox.take(timeout)
