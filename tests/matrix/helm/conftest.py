"""The Helm chart and docs/kubernetes.md, on a real control plane. See scripts/matrix/helm.sh."""

import pytest
from matrix.helm.chart import chart_version, example
from matrix.helm.cluster import Namespace, control_plane
from matrix.helm.kubelet import Kubelet, add_node
from matrix.helm.release import REDIS_PASSWORD, Release, Shop

from harness.brokers.redis import Redis
from harness.process import ROOT


@pytest.fixture(scope="session")
def api():
    with control_plane() as api:
        # The scheduler prefers a node that has the image, so only the chart's constraint spreads the pods.
        image = f"{example('Installing')['image']['repository']}:{chart_version()}"
        add_node(api, "node-a", [{"names": [image], "sizeBytes": 2 << 30}])
        add_node(api, "node-b", [])
        yield api


@pytest.fixture
def namespace(api, tmp_path):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    return Namespace(api, tmp_path)


@pytest.fixture
def release(namespace, tmp_path):
    redis = Redis(f"requirepass {REDIS_PASSWORD}")
    redis.client = redis.connect(password=REDIS_PASSWORD)
    with Shop(tmp_path / "tls") as postgres, redis, Kubelet(namespace) as kubelet:
        yield Release(namespace, kubelet, postgres, redis)
