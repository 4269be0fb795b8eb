from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub.hf_api import RepoFile, RepoFolder

from permavid.errors import InputError
from permavid.hub import is_local, locate

SIZES = {"model.pth": 1_500_000_000, "vae/config.json": 500_000_000, "lora [v2].pt": 10_000_000}


@pytest.fixture
def hub(monkeypatch, tmp_path, caplog):
    """A stand-in for the hub client, which notes what had been logged when a download began."""
    logged = []

    def download(repository, allow_patterns):
        logged.append(caplog.text)
        (tmp_path / "model.pth").touch()
        return str(tmp_path)

    def cached(repository, name, revision):
        return str(tmp_path / name) if (tmp_path / name).exists() else None

    tree = [RepoFolder(path="vae", oid="0"), *(RepoFile(path=name, size=size, oid="0") for name, size in SIZES.items())]
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, **__: SimpleNamespace(sha="0"))
    monkeypatch.setattr(huggingface_hub, "list_repo_tree", lambda *_, **__: tree)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    return logged


def unreachable(*_, **__):
    raise RuntimeError("no network")


def test_local_paths_need_no_download(tmp_path, hub):
    (tmp_path / "é.pth").touch()
    assert locate(tmp_path, "é.pth") == locate(str(tmp_path / "é.pth")) == tmp_path / "é.pth"
    for absent in (tmp_path / "absent", "models/absent.safetensors", "./models/absent", "absent"):
        with pytest.raises(InputError, match="does not exist"):
            locate(absent)
        assert is_local(absent)
    assert not is_local("owner/repository/model.pth")
    assert not hub


def test_the_size_is_said_first_and_leaves_out_cached_files(tmp_path, hub, caplog):
    assert locate("owner/repository/model.pth") == tmp_path / "model.pth"
    caplog.clear()
    locate("owner/repository", "model.pth")
    assert locate("owner/repository") == tmp_path
    assert "1.50 GB" in hub[0] and not hub[1] and "0.51 GB" in hub[2]


def test_offline(tmp_path, hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "model_info", unreachable)
    assert locate("owner/repository") == tmp_path
    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    with pytest.raises(InputError, match="owner/repository is not a local path.*no network"):
        locate("owner/repository")


def test_a_file_that_the_repository_lacks(hub):
    with pytest.raises(InputError, match="holds no other.pth"):
        locate("owner/repository/other.pth")


def test_a_file_name_is_no_pattern(hub):
    with pytest.raises(InputError):
        locate("owner/repository/lora [v2].pt")
    assert "0.01 GB" in hub[0]
