import pytest
from support.comfy_rig import Counter, Rig
from support.comfy_server import shared_server


@pytest.fixture
def server():
    return shared_server()


@pytest.fixture
def rig(server):
    return Rig(server)


@pytest.fixture
def done(server):
    return Counter(server)
