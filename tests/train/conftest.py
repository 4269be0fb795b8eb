import pytest
from support.tiny_models import write_base
from support.training_runs import forget_accelerator

from permavid.cli import main


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "clips é"
    assert main(["dataset", "--preset", "miniature", "--clips", "4", "--frames", "65", "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("stock"))


@pytest.fixture(autouse=True)
def _new_accelerator():
    forget_accelerator()
