"""The download step: a file that has the right checksum, or nothing."""

import shutil
import tarfile
import zipfile
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pooch

from headstart.errors import InputError
from headstart.jobs.specs import Context, Download


def download(job: Download, context: Context, folder: Path) -> None:
    for leftover in folder.iterdir():  # of an attempt that was killed
        shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
    suffix = PurePosixPath(urlsplit(job.url).path).suffix
    try:
        file = Path(
            pooch.retrieve(
                job.url, f"sha256:{job.sha256}", f"download{suffix}", folder, progressbar=True
            )
        )
    except ValueError as error:
        raise InputError(f"{job.url} did not give the expected file. {error}") from None
    except OSError as error:
        raise InputError(f"{job.url} could not be downloaded: {error}") from None
    if job.unpack:
        _unpack(file, job.url)


def _unpack(file: Path, url: str) -> None:
    unpacked = file.with_name("download-unpacked")
    try:
        if tarfile.is_tarfile(file):
            shutil.unpack_archive(file, unpacked, "tar", filter="data")
        elif all(name.endswith(".npy") for name in zipfile.ZipFile(file).namelist()):
            return  # an .npz, which is read as it is
        else:
            shutil.unpack_archive(file, unpacked, "zip")
    except (tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(f"{url} is not a usable zip, tar or .npz file: {error}") from None
    file.unlink()


def downloaded(folder: Path) -> Path:
    """The file, or the unpacked archive, that a download left in `folder`."""
    return next(folder.glob("download*"))
