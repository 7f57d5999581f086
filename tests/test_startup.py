import os
import sys
from importlib import import_module
from pathlib import Path

import pytest

from headstart import startup
from headstart.methods.base import method_class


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
    for name in ("mine/beside", "mine/colorsys", "above"):
        Path(f"{name}.py").write_text(f"PLACE = '{name}'")
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    startup.let_import_neighbours(Path("mine/method.py"))
    found = [import_module(name) for name in ("beside", "above", "colorsys")]
    assert [getattr(module, "PLACE", None) for module in found] == ["mine/beside", "above", None]


def test_a_users_method_imports_the_file_beside_it(workdir):
    Path("mine").mkdir()
    Path("mine/constants_of_mine.py").write_text("SHARE = 0.25")
    Path("mine/method.py").write_text(
        "from constants_of_mine import SHARE\nfrom headstart.methods.base import Method\n"
        "class Mine(Method):\n    title = 'Mine'\n    share = SHARE"
    )
    assert method_class("mine/method.py").share == 0.25
