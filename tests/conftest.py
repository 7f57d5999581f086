import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from hypothesis import settings
from sklearn.datasets import load_digits

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture
def digits():
    """8 px digits as the arrays of an .npz: about 30 training and 10 test images a class."""
    loaded = load_digits()
    x, y = (loaded.images * 15).astype(np.uint8), loaded.target
    return {"x_train": x[:300], "y_train": y[:300], "x_test": x[300:400], "y_test": y[300:400]}


@pytest.fixture
def workdir(tmp_path, monkeypatch, digits):
    """The folder that studies run in, with digits.npz in it."""
    folder = tmp_path / "my work"
    folder.mkdir()
    np.savez(folder / "digits.npz", **digits)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def photos(workdir, monkeypatch):
    """Class folders for a miniature `compare`."""
    from comparisons import save_digits, shrink  # which imports timm

    shrink(monkeypatch)
    save_digits(workdir / "my photos/Train", slice(20))
    save_digits(workdir / "my photos/Test", slice(20, 40))
    return workdir / "my photos"


class Handler(SimpleHTTPRequestHandler):
    """Serves files and ranges of them. A query scripts the replies, and its last word repeats.

    In `?503,cut,ok`, a number is that status, `cut` stops at the file's middle, `whole` ignores
    the range, `short` gives half of the range, and `login` is a page. `+` combines them.
    """

    asked: ClassVar[list[tuple[str, int]]] = []  # each request's path and first byte

    def handle(self):
        with suppress(ConnectionError):  # a client may hang up once it has the headers
            super().handle()

    def do_GET(self):
        script = self.path.partition("?")[2].split(",")
        turn = sum(path == self.path for path, _ in self.asked)
        faults = script[min(turn, len(script) - 1)].split("+")
        start = int(self.headers.get("Range", "").removeprefix("bytes=").rstrip("-") or 0)
        self.asked.append((self.path, start))
        file = Path(self.translate_path(self.path))
        if faults[0].isdigit() or not file.is_file():
            return self.send_error(int(faults[0]) if faults[0].isdigit() else 404)
        content = b"<h1>Please log in</h1>" if "login" in faults else file.read_bytes()
        if "whole" in faults or "login" in faults:
            start = 0
        if start >= len(content):
            return self.send_error(416)
        end = (start + len(content)) // 2 if "short" in faults else len(content)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(content)}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        return self.wfile.write(content[start : len(content) // 2 if "cut" in faults else end])


@pytest.fixture
def asked(monkeypatch):
    """The path and the first byte of each request that `server` has had."""
    monkeypatch.setattr(Handler, "asked", [])
    return Handler.asked


@pytest.fixture
def server(workdir, monkeypatch, asked):
    """The address of a local server for the working folder. Retries do not wait."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("headstart.data.fetching.FIRST_WAIT", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=workdir)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
