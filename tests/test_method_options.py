import re
from pathlib import Path

import pandas as pd
import pytest

from builders import MY_METHOD, run, stored, study, write_study
from headstart.errors import InputError
from headstart.jobs.records import FitRecord
from headstart.study.load import load_study


@pytest.fixture(autouse=True)
def mine(workdir):
    Path("mine.py").write_text(MY_METHOD)


def records(fits):
    return [FitRecord.read(Path("results/mini", p).with_suffix(".json")) for p in fits.predictions]


def test_text_and_list_options_are_varied_and_other_methods_train_once():
    vary = {"mine.py.distance": ["square", "absolute"], "mine.py.stages": [[1], [1, 2]]}
    fits = run(study(methods=["none", "mine.py"], vary=vary), "verdicts").query("method != 'none'")
    assert fits["variant"].iloc[-1] == "mine.distance=absolute, mine.stages=[1 2]"
    assert records(fits)[-1].options == {"distance": "absolute", "stages": [1, 2], "power": 1}
    assert len({record.losses[0] for record in records(fits)}) == 4
    assert sum(name.startswith("fit/") for name in stored()) == 4 + 1
    asked = pd.read_csv("results/mini/tables/verdicts.csv").query("question == 'variant'")
    assert asked["method"].tolist() == ["mine.py"] * 3


def test_an_option_is_tuned_for_its_own_method_alone():
    content = study(methods=["none", "mine.py"], spc=8, tune={"mine.py.stages": [[10**38], [0]]})
    fits = run(content)
    assert fits["tuned"].fillna("").tolist() == ["", "mine.stages=[0]"]
    assert records(fits)[1].options["stages"] == [0]
    assert fits["cv_accuracy"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": {"power": [1, 2]}}, "power is an option, so write mine.py.power"),
        ({"vary": {"mine.py.powr": [1]}}, "Did you mean 'power'"),
        ({"tune": {"mine.py.power": [1, "high"]}}, "mine.py.power must be a number"),
        ({"vary": {"bss.k": [1, 2]}}, "method 'bss'"),
        ({"options": {"mine.py": {"stages": [1.5]}}}, "mine.py.stages must be a whole number"),
        ({"vary": {"mine.py.power": [1, 1.0]}}, "listed twice"),
    ],
)
def test_a_wrong_option_is_named_before_anything_runs(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_study([write_study(study(methods="mine.py", **settings))])
