import shutil

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects
from support.tiny_models import write_base


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """A stand-in for Hugging Face. `repositories` maps names to folders; `fetched` lists what was taken."""

    class Hub:
        repositories, fetched = {}, set()

    def download(repository, allow_patterns=None):
        if repository not in Hub.repositories:
            raise OSError(f"no repository {repository}")
        source, cache = Hub.repositories[repository], tmp_path / "hub" / repository
        names = [file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()]
        for name in filter_repo_objects(names, allow_patterns=allow_patterns):
            (cache / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, cache / name)
            Hub.fetched.add(name)
        return str(cache)

    def unlisted(*args, **kwargs):
        raise OSError("offline")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "model_info", unlisted)
    return Hub
