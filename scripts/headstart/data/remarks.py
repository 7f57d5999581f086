"""What users are told about images that were not simply read as they are."""

from collections.abc import Sequence

from headstart.study.naming import first_few

FIRST_PAGE = "only the first page or frame was read"
AS_COLOURS = "the pages or bands were read as colours"
AVERAGED = "the pages or bands were averaged into three colours"
FOURTH_BAND = "a last band that is not transparency was left out"
STRETCHED_ALONE = "the values are of a kind that training did not have, and were stretched alone"
NOT_DEEP = "there are only 8 bits, so the deep training images' range does not apply"
FLATTENED = "the values lie outside the training images' range, or fill almost none of it"


def remarked(remark: str, names: Sequence[str]) -> str:
    return f"In {len(names):,} image{'s' * (len(names) > 1)} {remark}: {first_few(names)}."
