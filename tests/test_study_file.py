import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from builders import run, study, write_study
from headstart.errors import InputError
from headstart.running import WORKFLOW
from headstart.study import cluster, comparing, experiment, inputs, outputs, recipe, schema
from headstart.study.load import load_study

CLEAN = """\
name: pets
datasets:
  pets: {path: pets, classes: [007, no, 1.0, café]}
experiments:
  main:
    sources: [resnet18.tv_in1k]
    targets: [pets]
    spc: [5, "15%", all]
    methods: [none, l2sp]
    alpha: {l2sp: [0.001]}
    recipe: {flip: false}
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
    return load_study([tmp_path / "s.yaml"])


def test_a_name_may_have_vowel_signs(tmp_path):
    assert list(load(tmp_path, CLEAN.replace("pets", "बिल्ली")).datasets) == ["बिल्ली"]


def test_class_names_stay_text(tmp_path):
    assert load(tmp_path, CLEAN).datasets["pets"].classes == ["007", "no", "1.0", "café"]


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("", "", "utf-16"),
        ("[0.001]", "1e-3", "utf-8"),
        ("[pets]", "pets", "utf-8"),
        ('[5, "15%", all]', "[5.0, 15 %, 100%]", "utf-8"),
        ("false", "No", "utf-8"),
        ("é", "e\u0301", "utf-8"),
        ("    targets", "    checkpoints: ALL\n    targets", "utf-8"),
        ("name: pets", "name: pets\nsources:", "utf-8"),
    ],
)
def test_a_file_as_people_type_it_equals_the_clean_one(tmp_path, old, new, encoding):
    assert load(tmp_path, CLEAN.replace(old, new), encoding) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("experiments", "experiment", "unknown key 'experiment'. Did you mean 'experiments'?"),
        ("flip", "epoch", "experiments.main.recipe: unknown key 'epoch'. Did you mean 'epochs'?"),
        ("none, l2sp", "none, L2-SP", "methods: unknown method 'L2-SP'. Did you mean 'l2sp'?"),
        ("{l2sp:", "{l2ps:", "unknown method 'l2ps'"),
        ("{l2sp:", "{none:", "'none' has no alpha"),
        ("[pets]", "[pest]", "main.targets: unknown dataset 'pest'. Did you mean 'pets'?"),
        ("resnet18.tv_in1k", "resnet18", "architecture and tag, such as resnet18.tv_in1k"),
        ("[5,", "[0.15,", "'0.15' is not a count such as 10, a percentage"),
        ("[5,", "[5, 5,", "'5' is listed twice"),
        ("[0.001]", "[-1]", "greater than or equal to 0"),
        ("flip: false", "lr: nan", "recipe.lr: Input should be a finite number"),
        (
            "flip: false",
            "lr: [1, 2]",
            "lr takes one value. List several under the experiment's vary",
        ),
        ("    targets", "    vary: {lrr: [1]}\n    targets", "vary: unknown key 'lrr'. Did you"),
        ("    targets", "    vary: {lr: [1, 1.0]}\n    targets", "lr=1 is listed twice"),
        (
            "    targets",
            "    tune: {lr: [1, -1]}\n    targets",
            "tune: lr: Input should be greater",
        ),
        ("    targets", "    tune: {image_size: [8, 9]}\n    targets", "listed under vary"),
        ("none, l2sp", "none, absent.py", "absent.py: No such file"),
        ("flip: false", "precision: bf16", "Did you mean 'bfloat16'?"),
        ("flip: false", "epochs: 5, lr_drops: 5", "before the last epoch"),
        ("name: pets", "name: ../pets", "cannot be a name"),
        ("name: pets\n", "", "name: this key is required"),
        ("    targets", "    spc: 1\n    targets", "line 9: 'spc' is repeated"),
        ("name: pets", "name:\u00a0pets", "non-breaking spaces"),
        ("    targets", "\ttargets", "spaces, not tabs"),
        ("    targets", "    checkpoints: best\n    targets", "only a source that the study"),
        ("    targets", "    options: {bss: {k: 1.5}}\n    targets", "whole number"),
        ("datasets:", "sources: {a: {model: wrn-27-10}}\ndatasets:", "mean 'wrn-28-10'?"),
        ("datasets:", "figures: {f: {kind: attention, experiments: main}}\ndatasets:", "tred"),
        (
            "datasets:",
            "figures: {f: {kind: gains, experiments: main, methods: l2sp}}\ndatasets:",
            "figures.f: it needs two spc, and l2 or none",
        ),
        ("path: pets", "url: 'https://example.org/a.zip'", "url and sha256 go together"),
    ],
)
def test_a_mistake_gives_one_line_with_the_file_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError) as error:
        load(tmp_path, CLEAN.replace(old, new))
    [line] = str(error.value).splitlines()
    assert line.startswith(str(tmp_path / "s.yaml"))
    assert message in line


def doubling(first, each):
    """Each of 18 lines stands for two of the line above it."""
    lines = [f"k{n}: &k{n} " + each.replace("ABOVE", f"*k{n - 1}") for n in range(1, 19)]
    return "\n".join([f"k0: &k0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: " + "[" * 3000 + "]" * 3000, "line 1: nested over 20 levels deep"),
        ("".join(" " * n + "a:\n" for n in range(600)), "line 20: nested over 20 levels deep"),
        (doubling("a", "[[ABOVE]]"), "line 11: nested over 20 levels deep"),
        (doubling("a", "[ABOVE, ABOVE]"), "line 14: over 20,000 values"),
        (doubling("{a: 1}", "{<<: [" + "ABOVE, " * 9 + "]}"), "line 5: over 20,000 values"),
        (doubling("a" * 4000, "[ABOVE, ABOVE]"), "line 7: over 500,000 characters"),
        ("name: &a [*a]", "*a is inside the value that it stands for"),
        ("&a {<<: *a}", "*a is inside the value that it stands for"),
        ("name: " + "a" * 5000, "a value has over 4,096 characters"),
        ("name: *" + "a" * 5000, "undefined alias"),
        ("name: a/" + "a" * 4000, "aaa' cannot be a name"),
        ('name: "' + r"a\n" * 100 + '"', r"a\n' cannot be a name"),
        ("name: [" + "a, " * 500 + "z]", "'a', 'z']."),
        ("? " + "a" * 4000 + "\n: 1", "unknown key 'aaa"),
        ("name: a\nthreads: !!int five", "threads: Input should be a valid integer"),
    ],
    ids=lambda text: text[:30],
)
def test_a_deep_or_huge_file_is_refused_in_a_short_line(tmp_path, text, message):
    with pytest.raises(InputError) as error:
        load(tmp_path, text)
    [line] = str(error.value).removeprefix(str(tmp_path)).splitlines()
    assert message in line
    assert len(line) < 700


def test_only_the_first_ten_mistakes_are_listed(tmp_path):
    with pytest.raises(InputError) as error:
        load(tmp_path, CLEAN.replace("[5,", "[" + "few, " * 25))
    *listed, last = str(error.value).splitlines()
    assert len(listed) == 10
    assert last.endswith("and 15 more.")


def test_anchors_and_merges_share_settings(tmp_path):
    text = CLEAN.replace("main:", "main: &main").replace("recipe:", "recipe: &plain") + (
        "  slow: &slow {<<: *main, recipe: &gentle {<<: *plain, flip: true, lr: 0.001}}\n"
        "  long: {<<: *slow, seeds: 7, recipe: {<<: [*gentle, *plain], epochs: 99}}\n"
    )
    long = load(tmp_path, text).experiments["long"]
    assert (long.methods, long.seeds) == (["none", "l2sp"], [*range(7)])
    assert (long.recipe.flip, long.recipe.lr, long.recipe.epochs) == (True, 0.001, 99)


def with_source(method="none", **source):
    content = study(methods=method, recipe={} if "pretrain" in source else {"image_size": 8})
    content["sources"]["own"] |= source
    return content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (study(spc=[4, 500]), "spc 500 is more than the 29 training images of the class"),
        (study(spc=1, methods="l2"), "2 folds need 2 training images of each class"),
        (study(sources=["own", "resnet18.tv_in1"]), "Did you mean 'resnet18.tv_in1k'"),
        (with_source(model="resnet81"), "unknown model 'resnet81'. Did you mean 'resnet"),
        (with_source(model="inception_v3"), "cannot take an image_size of 8"),
        (
            {
                **study(targets="low"),
                "datasets": {"low": {"path": "digits.npz", "classes": ["1", "22"]}},
            },
            "dataset 'low': unknown class '22'. Did you mean '2'",
        ),
        (
            with_source("at", model="pit_ti_224", pretrain={"dataset": "low"}),
            "at cannot be used with pit_ti_224",
        ),
        ({**study(), "device": "cuda:99"}, "cuda:99 was asked for"),
        (
            {**study(targets="low"), "datasets": {"low": {"path": "digit.npz"}}},
            "datasets.low.path: digit.npz does not exist.*Did you mean 'digits.npz'",
        ),
    ],
)
def test_what_needs_torch_or_the_data_is_found_before_any_training(workdir, content, message):
    with pytest.raises(InputError, match=message):
        run(content)
    assert not list(Path("results").rglob("epoch-*"))


def test_a_study_without_named_outputs_gets_those_that_it_has_the_axes_for():
    def names(**changes):
        loaded = schema.Study.model_validate(study(**changes))
        return [
            name for name in (*loaded.named_tables(), *loaded.named_figures()) if name != "verdicts"
        ]

    assert names() == ["table2"]
    assert names(checkpoints="all") == ["table2", "source_epochs", "weight_norm"]
    assert names(methods=["none", "bss"], spc=[2, 4], alpha_scales=[1, 2]) == [
        *("table2", "fig2", "fig6")
    ]
    assert names(methods="tred") == ["table2", "fig1", "fig3", "fig4", "fig5", "disentangler"]


def test_planning_imports_no_torch(workdir):
    write_study(study(methods=["delta", "tred"]))
    program = (
        "import sys, pathlib, headstart.jobs.plan as p, headstart.study.load as l;"
        "p.Plan(l.load_study([pathlib.Path('study.yaml')]));"
        "sys.exit(bool({'torch', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    "path", [WORKFLOW / "config.yaml", *WORKFLOW.glob("studies/*.yaml")], ids=str
)
def test_shipped_studies_load(path):
    assert load_study([path]).name == yaml.safe_load(path.read_text())["name"]


def test_the_docs_examples_load(tmp_path):
    pages = [WORKFLOW / "README.md", *WORKFLOW.glob("docs/*.md")]
    blocks = [
        b for page in pages for b in re.findall(r"```yaml\n(name:.*?)```", page.read_text(), re.S)
    ]
    assert len(blocks) >= 2
    for block in blocks:
        assert load(tmp_path, block).name == block.split()[1]


def test_the_docs_name_every_key():
    documented = set(re.findall(r"`(\w+)`", (WORKFLOW / "docs/study-file.md").read_text()))
    keys = {
        key
        for module in (schema, cluster, comparing, experiment, inputs, outputs, recipe)
        for model in vars(module).values()
        if isinstance(model, type)
        and issubclass(model, BaseModel)
        and model.__module__ == module.__name__
        for key in model.model_fields
    }
    assert keys - documented == set()
