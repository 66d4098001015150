import pytest

pytest_plugins = ["pytester"]


@pytest.fixture
def incast():
    """Four 100G hosts write 2 MB each to host0."""
    workload = {"kind": "incast", "senders": "host[1-4]", "receiver": "host0"}
    return {
        "topology": {"leaves": 1, "spines": 0, "hosts_per_leaf": 5},
        "workloads": [{**workload, "size": "2MB", "jitter": "20us"}],
    }
