"""What is needed, beside the weights, to rebuild a source and feed it."""

from headstart.study.record import Record

CARD_FILE = "source.json"


class Card(Record):
    model: str
    image_size: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    best_epoch: int | None = None
