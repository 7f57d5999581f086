"""The unlabelled step packs images that have no labels as their dataset's own were packed."""

from pathlib import Path
from zipfile import is_zipfile

import numpy as np

from headstart.data.layouts.entries import Entry
from headstart.data.layouts.trees import in_folder, in_zip
from headstart.data.ledger import contents_of
from headstart.data.overlap import also_in
from headstart.data.packed import read_pack
from headstart.data.packing import store_pack
from headstart.data.shuffling import shuffled
from headstart.data.spooling import Spool
from headstart.errors import InputError
from headstart.jobs.data import Unlabelled
from headstart.jobs.job import Context
from headstart.jobs.records import USABLE_FILE, Usable
from headstart.study.naming import is_document


def list_unlabelled(path: Path) -> list[Entry]:
    if not path.is_dir() and not is_zipfile(path):
        raise InputError(f"unlabelled: {path} is neither a folder nor a zip.")
    files = in_folder(path) if path.is_dir() else in_zip(path)
    entries = [Entry(name, "", files.origin(name)) for name in files.names if not is_document(name)]
    if not entries:
        raise InputError(f"unlabelled: {path} holds no images.")
    return entries


def pack_unlabelled(job: Unlabelled, context: Context, folder: Path) -> None:
    labelled = read_pack(context.workspace.folder(job.pack))
    listed = list_unlabelled(Path(job.path))
    entries = [listed[row] for row in shuffled(len(listed), "unlabelled")[: job.most]]
    with Spool(folder, labelled.short_side, labelled.preprocessing) as spool:
        spool.fill(entries, contents_of(entries), context.threads)
        spool.require_readable(job.skip_unreadable)
        if not labelled.preprocessing.crop:
            spool.squeeze(int(labelled.shapes[0, 0]), context.threads)
        apart = np.arange(len(spool.entries))
        store_pack(folder, spool, labelled.preprocessing, apart, apart)
    tests = np.flatnonzero(labelled.is_test).tolist()
    is_test = also_in(read_pack(folder), labelled, tests, in_doubt=True)
    usable = Usable(
        listed=len(listed),
        unreadable=len(spool.unreadable),
        like_tests=int(is_test.sum()),
        rows=np.flatnonzero(~is_test).tolist(),
    )
    usable.write(folder / USABLE_FILE)
    print(usable.in_words())
