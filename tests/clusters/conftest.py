import pytest

from tests.support.clusters import ShardedCluster


@pytest.fixture(autouse=True)
def on_a_cluster(cluster):
    if cluster is None:
        pytest.skip("`make test-clusters` runs it")


@pytest.fixture
def sharded(cluster):
    if not isinstance(cluster, ShardedCluster):
        pytest.skip("It needs shards")
    return cluster
