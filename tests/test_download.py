import io
import shutil
import tarfile
from pathlib import Path

import pytest

from builders import run, save_pictures, study
from headstart.errors import InputError
from headstart.storage import file_sha256


@pytest.fixture
def served(server):
    """Makes a study whose target is the named file on the test server."""

    def study_of(name, checksum_of=None):
        content = study()
        sha256 = file_sha256(Path(checksum_of or name))
        content["datasets"]["high"] = {"url": f"{server}/{name}", "sha256": sha256}
        return content

    return study_of


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_of_class_folders(workdir, served, kind):
    save_pictures(workdir / "pictures", ["a", "b"], 5)
    archive = Path(shutil.make_archive("set", kind, ".", "pictures"))
    assert run(served(archive.name))[["n_train", "n_test"]].values.tolist() == [[8, 2]]


def test_an_npz_is_fetched_once_for_all_studies(workdir, served):
    shutil.copy("digits.npz", "remote.npz")
    content = served("remote.npz")
    run(content)
    Path("remote.npz").unlink()
    assert run({**content, "name": "other"})["n_test"].tolist() == [100]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("page.html", "its sha256 checksum is"),
        ("digits.npz?cut", "IncompleteRead"),
        ("absent.npz", "404"),
    ],
)
def test_a_bad_reply_leaves_nothing_behind(workdir, served, name, message):
    Path("page.html").write_text("<h1>Please log in</h1>")
    with pytest.raises(InputError, match=message):
        run(served(name, checksum_of="digits.npz"))
    assert [
        path for path in Path("data").rglob("*") if path.is_file() and path.stat().st_size
    ] == []


def test_an_archive_cannot_write_outside_its_folder(workdir, served):
    with tarfile.open("set.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../../../escaped"), io.BytesIO())
    with pytest.raises(InputError, match="not a usable"):
        run(served("set.tar"))
    assert not Path("escaped").exists()
