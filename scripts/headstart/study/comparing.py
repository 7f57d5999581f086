"""A study's search for the best model within a time, and its export of a model."""

from pydantic import Field, PositiveFloat

from headstart.study.fields import ALL, Amount, Settings, Several, Text
from headstart.study.recipe import AUTO, Pixels, Switch

# What a run spends outside packing and the search: starting, storing the sources, the report.
OTHER_STEPS_SECONDS = 30
UNLABELLED_EACH_MINUTE = 100
# Strong and openly licensed, in order of preference, with their backbones' millions of parameters.
SHORT_LIST = {
    "vit_base_patch14_dinov2.lvd142m": 86,
    "vit_small_patch14_dinov2.lvd142m": 22,
    "convnext_tiny.fb_in22k": 28,
    "efficientnet_b0.ra_in1k": 4,
}


class Compare(Settings):
    target: Text
    sources: Several[Text] = Field(default=list(SHORT_LIST))
    minutes: float = Field(default=10, ge=1)
    max_parameters: PositiveFloat | None = None  # in millions
    max_ms: PositiveFloat | None = None
    unlabelled: Text | None = None
    train_on_test: bool = False
    spc: Amount = ALL
    image_size: Pixels = 224
    balance: bool = True
    crop: Switch = AUTO
    flip: Switch = AUTO


class Export(Settings):
    experiment: Text | None = None
    target: Text | None = None
    onnx: bool = False
