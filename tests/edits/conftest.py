import pytest

from permavid.scenes import sample_scene
from permavid.scenes.sample import sample_bench

SIZE = (320, 192)


@pytest.fixture(scope="session")
def films():
    """The sample scene's first view and its depth: as it is, with a bench, and at dusk."""
    scene = sample_scene()
    versions = {"day": scene, "bench": scene.add(sample_bench()), "dusk": scene.relight("dusk")}
    return {name: [frames[0] for frames in one.render(scene.start, SIZE)] for name, one in versions.items()}


@pytest.fixture
def day(films):
    return films["day"][0]


@pytest.fixture
def bench(films):
    return films["bench"][0]
