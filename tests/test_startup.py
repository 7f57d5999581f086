import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from headstart import startup


@pytest.fixture
def home(workdir, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(workdir / "home")})
    return workdir / "home"


def test_a_writable_home_keeps_its_caches(home):
    startup._move_unwritable_caches()
    assert not {"XDG_CACHE_HOME", "MPLCONFIGDIR", "HF_HOME"} & set(os.environ)


def test_an_unwritable_home_gives_its_caches_to_the_results(home, workdir):
    home.touch()
    startup._move_unwritable_caches()
    assert os.environ["XDG_CACHE_HOME"] == str(workdir / "results/.cache")
    assert os.environ["MPLCONFIGDIR"] == str(workdir / "results/.cache/matplotlib")
    assert "HF_HOME" not in os.environ


def test_weights_in_an_unwritable_cache_are_still_found(home, workdir):
    (home / ".cache/huggingface").mkdir(parents=True)
    (home / ".cache/snakemake").touch()
    startup._move_unwritable_caches()
    assert os.environ["XDG_CACHE_HOME"] == str(workdir / "results/.cache")
    assert os.environ["HF_HOME"] == str(home / ".cache/huggingface")


def test_a_users_file_can_import_its_neighbours_but_they_hide_nothing(workdir, monkeypatch):
    Path("mine").mkdir()
    for name in ("mine/beside", "mine/colorsys", "above", "never_asked_for"):
        Path(f"{name}.py").write_text(f"PLACE = '{name}'")
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    with startup.neighbours_importable(Path("mine/method.py")):
        found = [import_module(name) for name in ("beside", "above", "colorsys")]
    assert [getattr(module, "PLACE", None) for module in found] == ["mine/beside", "above", None]
    assert find_spec("never_asked_for") is None
