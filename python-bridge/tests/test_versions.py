"""Clients and servers of different versions work together, or say which to upgrade."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from support import CORRIDOR, ROOT, go_right, refused

import rigline
from rigline._connection.versions import Peer, _own_fields
from rigline._wire.messages import pb


def listing(rig):
    return rig._transport.call(pb.ListEnvironmentsRequest(), pb.ListEnvironmentsResponse)


@contextmanager
def seen_as(rig, listed):
    """A client of the real server that takes it for the one that `listed` describes."""
    with rigline.connect(rig.address) as other:
        other._transport._peer = Peer(rig.address, listed)
        yield other


@contextmanager
def bare_server(**listed):
    """A server with ListEnvironments at most. It gives its address and the metadata it saw."""
    seen = {}

    def answer(request, context):
        seen.update(context.invocation_metadata())
        return pb.ListEnvironmentsResponse(**listed).SerializeToString()

    methods = {"ListEnvironments": grpc.unary_unary_rpc_method_handler(answer)} if listed else {}
    handler = grpc.method_handlers_generic_handler("rigline.v1.EnvironmentService", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield address, seen
    finally:
        server.stop(None).wait()


def test_the_npm_package_the_wheel_the_go_module_and_the_server_have_one_version(rig):
    package, lock = (
        json.loads((ROOT / name).read_text()) for name in ("package.json", "package-lock.json")
    )
    project = (ROOT / "python-bridge/pyproject.toml").read_text()
    wheel = re.search(r'^version = "(.*)"', project, re.MULTILINE)[1]
    go = re.search(r'const Version = "(.*)"', (ROOT / "clients/go/version.go").read_text())[1]
    versions = {package["version"], lock["version"], wheel, go, listing(rig).server_version}
    assert versions == {rigline.__version__}


def test_a_server_lists_every_field_of_its_own_client(rig):
    assert set(listing(rig).known_fields) >= _own_fields()


def test_a_server_that_lists_no_fields_is_told_to_upgrade():
    with (
        bare_server(server_version="0.1.0") as (address, _),
        refused("version_mismatch", r"0\.1\.0, which does not know .* Upgrade the server"),
    ):
        rigline.connect(address)


def test_a_field_that_a_call_can_do_without_needs_no_newer_server(rig, name):
    listed = listing(rig)
    listed.known_fields.remove(f"PolicyRef.{pb.PolicyRef.FINGERPRINT_FIELD_NUMBER}")
    with seen_as(rig, listed) as old:
        curriculum = old.curriculum(name, CORRIDOR, seed=0, held_out_episodes=2)
        assert curriculum.end_epoch(go_right, max_steps=500).epoch == 1


def test_an_argument_that_an_older_server_would_ignore_is_refused(rig):
    listed = listing(rig)
    listed.server_version = "0.1.5"
    listed.known_fields.remove("EnvironmentRef.5")
    with seen_as(rig, listed) as old:
        old.make("cartpole").close()
        advice = r"0\.1\.5, which does not know `max_episode_steps`\. Upgrade the server"
        with refused("version_mismatch", advice):
            old.make("cartpole", max_episode_steps=5)
        with refused("version_mismatch", advice):
            old.curriculum("never-made", "cartpole", max_episode_steps=5)
    with refused("not_found"):
        rig.curriculum("never-made")


@pytest.mark.parametrize(("version", "side"), [("0.1.0", "server"), ("10.0.0", "client")])
def test_a_call_that_the_server_lacks_says_which_side_to_upgrade(version, side):
    server = bare_server(server_version=version, known_fields=_own_fields())
    with server as (address, seen), rigline.connect(address) as rig:
        assert seen["rigline-version"] == rigline.__version__
        with refused("version_mismatch", f"ListTasks. Upgrade the {side}"):
            rig.tasks("cartpole")
        with refused("version_mismatch", f"Lanes. Upgrade the {side}"):
            rig.make("cartpole")


def test_a_server_that_needs_a_newer_client_says_so():
    with (
        bare_server(server_version="11.0.0", oldest_client="10.0.0") as (address, _),
        refused("version_mismatch", "10.0.0 or later.*upgrade the client"),
    ):
        rigline.connect(address)


def test_some_other_grpc_server_is_told_apart():
    with (
        bare_server() as (address, _),
        refused("unavailable", f"{address} is not a Rigline server"),
    ):
        rigline.connect(address)
