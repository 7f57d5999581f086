import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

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


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        content = source.read()
        output.write(content[: len(content) // 2] if "cut" in self.path else content)


@pytest.fixture
def server(workdir, monkeypatch):
    """The address of a server on this machine for the working folder. `?cut` halves a reply."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=workdir)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
