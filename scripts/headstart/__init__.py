"""Transfer-learning studies: which source, which epoch, which regularizer."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headstart.api import Results as Results
    from headstart.api import compare as compare
    from headstart.api import run as run
    from headstart.errors import InputError as InputError
    from headstart.inference.predicting import Model as Model

__version__ = "0.2.0"

# A wheel ships the workflow inside the package, and a checkout keeps it at its top.
SNAKEFILE = os.path.join(__path__[0], "workflow", "Snakefile")
if not os.path.exists(SNAKEFILE):
    SNAKEFILE = os.path.normpath(f"{__path__[0]}/../../Snakefile")


# Each is imported when it is first used, since every job and command starts with this file.
_MODULES = {"InputError": "errors", "Model": "inference.predicting"}
_MODULES |= dict.fromkeys(["Results", "compare", "run"], "api")


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'headstart' has no attribute '{name}'")
    return getattr(import_module(f"headstart.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return ["load", "SNAKEFILE", *_MODULES]


def load(folder: "str | os.PathLike[str]", device: str = "auto") -> "Model":
    """Returns the model that a study exported to `folder`."""
    from headstart.inference.predicting import Model

    return Model(folder, device)
