"""More labels, from Python: the same test images, no features twice, and a paired verdict."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import headstart
from builders import study, write_study
from comparisons import invoke, outcome, save_digits
from headstart.search.frozen_sources import FrozenSource

OPTIONS = {"sources": "test_resnet.r160_in1k", "without_snakemake": True, "name": "mine"}


@pytest.mark.long
def test_a_second_round_of_labels(photos, monkeypatch, capsys):
    monkeypatch.setattr("headstart.search.searching._plan", lambda *_: [])
    files = sorted(Path("my photos/Train").glob("*/*"))
    frame = pd.DataFrame({"file": files, "species": [file.parent.name for file in files]})
    first = headstart.compare(frame, **OPTIONS)
    before, answers = outcome("mine"), first.model.probabilities(files)
    assert first.fits["accuracy"].tolist() == pytest.approx([before.accuracy.value], abs=1e-3)
    assert "Accuracy to expect" in first._repr_html_()

    invoke("suggest", "results/mine", "my photos/Test", "--count", "7")
    table = pd.read_csv("to-label.csv")
    table["label"] = [None, *(Path(path).parent.name for path in table["path"][1:])]
    table.to_csv("to-label.csv", index=False)
    passed, plain = [], FrozenSource.features_of
    monkeypatch.setattr(FrozenSource, "features_of", lambda s, x: passed.extend(x) or plain(s, x))
    second = headstart.compare(frame, more="to-label.csv", **OPTIONS)
    after = outcome("mine")
    assert (len(passed), after.n_train, after.labels) == (6, before.n_train + 6, before.labels)
    assert after.over_last.value == pytest.approx(after.accuracy.value - before.accuracy.value)
    assert "the last model, on the 12 test images of both" in second.summary
    assert second.verdicts["difference"].tolist() == [after.over_last.value]
    assert first.model.probabilities(files).equals(answers)

    third = headstart.compare(frame, more="to-label.csv", train_on_test=True, **OPTIONS)
    assert outcome("mine").accuracy == after.accuracy
    assert not third.model.probabilities(files).equals(second.model.probabilities(files))
    assert "measured before" in Path("results/mine/model/README.md").read_text()
    refusal = invoke("evaluate", "results/mine", "my photos/Train", fails=True).output
    assert "trained on all 60" in refusal
    headstart.compare(frame, **OPTIONS)
    assert "also had --more to-label.csv" in capsys.readouterr().out


def test_mistakes_raise_the_one_exception_before_anything_is_made(photos):
    save_digits(Path("more"), slice(50, 52))
    shutil.move("more/=three", "more/=Three")
    for data, options, message in [
        ("my photos", {"minute": 3}, "Did you mean 'minutes'"),
        ("my photos", {"minutes": "soon"}, "minutes"),
        ("my photos", {"train_on_test": True}, "a test set of its own"),
        ("my photos", {"more": "more"}, "'=Three' is '=three' so far"),
        (pd.DataFrame({"path": ["my photos/Train/=three/0.png"]}), {}, "the DataFrame: "),
        ([], {}, "not list"),
    ]:
        with pytest.raises(headstart.InputError, match=message):
            headstart.compare(data, **options, **OPTIONS)
    with pytest.raises(headstart.InputError, match="unknown method"):
        headstart.run(write_study(study(methods="l3")))
    assert not Path("results/mine").exists()
