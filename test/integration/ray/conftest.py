"""A Ray cluster of two nodes on this machine, which reaches nothing beyond loopback."""

import os
import tempfile
from pathlib import Path

import pytest

# Ray reads these as it is imported.
HOME = tempfile.TemporaryDirectory(prefix="ray-")
os.environ.update(
    HOME=HOME.name,
    RAY_TMPDIR=HOME.name,
    RAY_USAGE_STATS_ENABLED="0",
    # Despite its name, this is what stops Ray from swapping 127.0.0.1 for the machine's address.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_raylet_start_wait_time_s="300",
    OMP_NUM_THREADS="1",
)
# Without this file, Ray asks the clouds' metadata addresses where it is, even with statistics off.
Path(HOME.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

# A busy machine must not pass for a dead one.
PATIENCE = {
    "health_check_timeout_ms": 60_000,
    "health_check_period_ms": 2000,
    "health_check_failure_threshold": 5,
    "worker_register_timeout_seconds": 300,
    "agent_register_timeout_ms": 300_000,
    "enable_worker_prestart": False,
}


class Nodes:
    """Each node has one CPU, and so room for one runner."""

    def __init__(self, cluster):
        self.cluster = cluster
        self._add(_system_config=PATIENCE, include_dashboard=False, no_monitor=True)
        self.second = self._add()

    def lose_second(self):
        self.cluster.remove_node(self.second, allow_graceful=False)

    def replace_second(self):
        self.second = self._add()

    def _add(self, **options):
        return self.cluster.add_node(node_ip_address="127.0.0.1", num_cpus=1, **options)


@pytest.fixture(scope="session")
def nodes():
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        nodes = Nodes(cluster)
        ray.init(address=cluster.address)
        assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
        yield nodes
    finally:
        ray.shutdown()
        cluster.shutdown()
        HOME.cleanup()
