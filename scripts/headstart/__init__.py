"""Transfer-learning studies: which source, which epoch, which regularizer."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import os

    from headstart.export.predicting import Model

__version__ = "0.2.0"


def load(folder: "str | os.PathLike[str]", device: str = "auto") -> "Model":
    """The model that a study exported to `folder`."""
    from headstart.export.predicting import Model  # torch, which most commands do without

    return Model(folder, device)
