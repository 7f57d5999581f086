"""CSVs of paths and labels, as people save them."""

from pathlib import Path

import pytest

from builders import list_images, plan_of, run, save_pictures, study
from headstart.errors import InputError
from headstart.study.labels import read_labels

CLEAN = """\
path,label,split
a/0.png,007,train
a/1.png,NA,test
b/0.png,None,train
b/1.png,1.0,validation
b/café x.png,crème,train
"""


def entries(text, encoding="utf-8"):
    Path("labels.csv").write_bytes(text.encode(encoding))
    return [(e.name, e.label, e.is_test) for e in list_images(Path("labels.csv"))]


def test_labels_stay_text(workdir):
    assert [(label, is_test) for _, label, is_test in entries(CLEAN)] == [
        *[("007", False), ("NA", True), ("None", False), ("1.0", False), ("crème", False)]
    ]


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("\n", "\r", "cp1252"),
        (",", "\t", "utf-16"),
        (",", ";", "utf-8"),
        (",", " , ", "utf-8"),
        ("/", "\\", "utf-8"),
        ("\n", "\n,,\n\n", "utf-8"),
        ("\n", ",,\n", "utf-8"),
        ("\na/", "\n./a/", "utf-8"),
        ("è", "e\u0300", "utf-8"),
        ("007", '"007"', "utf-8"),
        (",test", ",Test", "utf-8"),
        ("path,label,split", "My labels; May,,\n\nFile name,Class,SPLIT", "utf-8"),
        ("path,label,split\n", "", "utf-8"),
        ("path,", "sep=,\npath,", "utf-8"),
        ("b/0.png", "path,label,split\n# checked\na/0.png,007,train\nb/0.png", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(workdir, old, new, encoding):
    assert entries(CLEAN.replace(old, new), encoding) == entries(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path,label,split", "path,class,target", "'class' and 'target' could each be the label"),
        ("None", "", "line 4: its label is empty"),
        (",test", ",", "line 3: its split is empty"),
        (",test", ",spare", "line 3: its split is 'spare'"),
        (
            "NA,test\nb/0.png,None",
            '"NA,test\nb/0.png,None"',
            "line 4: its label holds a line break",
        ),
        ("NA", "N,A", "line 3 has more cells than the header"),
        ("a/1.png", "a/0.png", "line 3: line 2 lists a/0.png too"),
        ("NA", "none", "line 4: its label 'None' is 'none' in line 3"),
    ],
)
def test_an_ambiguous_file_names_the_line_and_the_cause(workdir, old, new, message):
    with pytest.raises(InputError, match=f"labels.csv: .*{message}"):
        entries(CLEAN.replace(old, new))


def test_a_study_runs_from_a_file_and_notices_its_labels_and_images(workdir):
    save_pictures(workdir / "my set", ["a", "b"], 10)
    rows = [f"{name}\\{index}.png;{name}" for name in "ab" for index in range(10)]
    path = Path("my set/labels.csv")
    path.write_text("\n".join(["path;label", *rows]))
    content = study()
    content["datasets"]["high"] = {"path": str(path)}
    assert run(content)[["n_train", "n_test"]].values.tolist() == [[8, 4]]

    def is_current():
        plan = plan_of(content)
        return plan.is_done(plan.collect)

    path.write_text("\r\n".join(["path,label", *(row.replace(";", ",") for row in rows[::-1])]))
    assert is_current()
    Path("my set/a/0.png").rename("my set/a/moved.png")
    assert not is_current()
    with pytest.raises(InputError, match=r"a/0\.png: No such file"):
        run(content)
    Path("my set/a/moved.png").rename("my set/a/0.png")
    run(content)
    path.write_text(path.read_text().replace("a\\1.png,a", "a\\1.png,b"))
    assert not is_current()


def test_a_table_of_suggestions_may_be_partly_filled_and_its_guesses_are_never_labels(workdir):
    rows = "".join(f"{number}.png,{{}},{'ab'[number % 2]}\n" for number in range(6))
    (path := workdir / "to-label.csv").write_text(
        f"Path,Label,Model guess\n{rows}".format(*"x    y")
    )
    assert [image.label for image in read_labels(path).images] == ["x", "y"]
    path.write_text(f"Path,Label,Model guess\n{rows}".format(*[""] * 6))
    with pytest.raises(InputError, match="column 'Label' is empty"):
        read_labels(path)
