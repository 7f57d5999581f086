"""A whole study, with every name in it resolved."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from headstart.errors import InputError, at_key, unknown
from headstart.study.card import HUB, LOCAL
from headstart.study.catalogue import catalogue
from headstart.study.cluster import Slurm
from headstart.study.comparing import Compare, Export
from headstart.study.experiment import LAST, Experiment
from headstart.study.fields import ALL, Name, Settings, on_or_off
from headstart.study.inputs import BEST, Dataset, Source
from headstart.study.outputs import FIGURE_KINDS, TABLE_KINDS, Figure, Kind, Table, TargetName

VERDICTS = "verdicts"


class Study(Settings):
    name: Name
    datasets: dict[Name, Dataset] = Field(default={})
    sources: dict[Name, Source] = Field(default={})
    experiments: dict[Name, Experiment] = Field(default={})
    compare: Compare | None = None
    export: Annotated[Export | None, BeforeValidator(on_or_off)] = None
    tables: dict[TargetName, Table] | None = None
    figures: dict[TargetName, Figure] | None = None
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    threads: PositiveInt = 1
    jobs_per_gpu: PositiveInt | Literal["auto"] = "auto"
    save_minutes: PositiveFloat = 2.0
    slurm: Slurm = Field(default_factory=Slurm)
    data_dir: str = Field(default="data", pattern=r"^[^{}]+$")

    def dataset(self, name: str) -> Dataset:
        if name in self.datasets:
            return self.datasets[name]
        if name in catalogue().datasets:
            return Dataset(catalogue=name)
        raise unknown("dataset", name, [*self.datasets, *catalogue().datasets])

    def source(self, name: str) -> Source:
        if name in self.sources:
            return _with_folder(self.sources[name])
        if name.startswith((HUB, LOCAL)) and name not in (HUB, LOCAL):
            return _with_folder(Source(model=name))
        if name in catalogue().sources:
            return Source(model=catalogue().sources[name].model)
        # timm's own list needs torch, so the weights rule checks these.
        if re.fullmatch(r"\w[\w.-]*\.[\w-]+", name):
            return Source(model=name)
        known = [*self.sources, *catalogue().sources]
        raise InputError(
            f"{unknown('source', name, known)} Published weights are named by "
            "architecture and tag, such as resnet18.tv_in1k, or as "
            f"{HUB}OWNER/NAME or {LOCAL}FOLDER."
        )

    def nets(self, source: str) -> int:
        pretrain = self.source(source).pretrain
        return pretrain.nets if pretrain else 1

    @property
    def exported(self) -> tuple[str, str] | None:
        """The experiment and the target whose winner is exported, unless it is a comparison's."""
        if self.export is None or (self.compare and self.export.experiment is None):
            return None
        name = self.export.experiment or next(iter(self.experiments))
        if name not in self.experiments:
            raise unknown("experiment", name, self.experiments)
        targets = self.experiments[name].targets
        if self.export.target is None and len(targets) > 1:
            raise InputError(f"name its target, since '{name}' has several.")
        if (target := self.export.target or targets[0]) not in targets:
            raise unknown("target", target, targets)
        return name, target

    def checkpoints(self, experiment: Experiment, source: str) -> list[str]:
        """The epochs, in order and then `best`, that an experiment takes from a source."""
        pretrain = self.source(source).pretrain
        if pretrain is None:
            return []
        kept, last = pretrain.checkpoints, str(pretrain.recipe.epochs)
        wanted = [last if name == LAST else name for name in experiment.checkpoints]
        for name in wanted:
            if name == BEST and name not in kept:
                raise InputError(f"'{source}' has no validation images, and so no best epoch.")
            if name not in (*kept, ALL):
                nearest = min(pretrain.epochs_kept, key=lambda epoch: abs(epoch - int(name)))
                raise InputError(f"'{source}' keeps no epoch {name}. The nearest is {nearest}.")
        return [name for name in kept if name in wanted or ALL in wanted]

    def has_axes(self, experiment: Experiment, kind: Kind) -> bool:
        has_epochs = any(len(self.checkpoints(experiment, s)) > 1 for s in experiment.sources)
        return kind.has_axes(experiment, has_epochs)

    def _by_default(self, kinds: dict[str, Kind]) -> dict[str, dict[str, Any]]:
        """Every table or figure that the experiments have the axes for."""
        outputs = {}
        for kind, about in kinds.items():
            able = [name for name, each in self.experiments.items() if self.has_axes(each, about)]
            able = able[:1] if about.drawn_from == "nothing" else able
            for name, experiment in _default_names(about.default_name, able).items():
                if about.default_name:
                    outputs[name] = {"kind": kind, "experiments": [experiment]}
        return outputs

    def named_tables(self) -> dict[str, Table]:
        tables = self.tables
        if tables is None:
            tables = {name: Table(**keys) for name, keys in self._by_default(TABLE_KINDS).items()}
        if not self.experiments:
            return tables
        return {**tables, VERDICTS: Table(kind=VERDICTS, experiments=list(self.experiments))}

    def named_figures(self) -> dict[str, Figure]:
        if self.figures is not None:
            return self.figures
        return {name: Figure(**keys) for name, keys in self._by_default(FIGURE_KINDS).items()}

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, source in self.sources.items():
            if source.pretrain:
                with at_key(f"sources.{name}.pretrain.dataset"):
                    self.dataset(source.pretrain.dataset)
        for name, experiment in self.experiments.items():
            with at_key(f"experiments.{name}.targets"):
                for target in experiment.targets:
                    self.dataset(target)
            with at_key(f"experiments.{name}.sources"):
                pretrained = [s for s in experiment.sources if self.source(s).pretrain]
            with at_key(f"experiments.{name}.checkpoints"):
                if experiment.checkpoints != [ALL] and not pretrained:
                    raise InputError("only a source that the study pretrains has checkpoints.")
                for source_name in pretrained:
                    self.checkpoints(experiment, source_name)
        return self

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.experiments and not self.compare:
            raise InputError("a study needs experiments, or compare.")
        with at_key("compare"):
            if self.compare:
                self.dataset(self.compare.target)
                if any(self.source(name).pretrain for name in self.compare.sources):
                    raise InputError("its sources must have weights already, not pretrain.")
        with at_key("export"):
            if self.exported and self.compare:
                raise InputError(
                    "a study with compare exports that one's winner: name no experiment."
                )
        return self

    @model_validator(mode="after")
    def _outputs_can_be_drawn(self) -> Self:
        taken = set[str]()
        if VERDICTS in (self.tables or {}):
            raise InputError(f"tables.{VERDICTS}: every study has a table of this name already.")
        for group, outputs in (("tables", self.named_tables()), ("figures", self.named_figures())):
            for name, output in outputs.items():
                with at_key(f"{group}.{name}"):
                    if name in taken:
                        raise InputError("a table or figure has this name already.")
                    taken.add(name)
                    self._check_output(output)
        return self

    def _check_output(self, output: Table | Figure) -> None:
        for name in output.experiments:
            if name not in self.experiments:
                raise unknown("experiment", name, self.experiments)
        experiments = [self.experiments[name] for name in output.experiments]
        known = {
            "experiment": output.experiments,
            "target": [target for experiment in experiments for target in experiment.targets],
            "method": [method for experiment in experiments for method in experiment.methods],
            "spc": [spc for experiment in experiments for spc in experiment.spc],
        }
        named = [("target", name) for name in output.targets or []]
        named += [("method", name) for name in output.methods or []]
        shown = (
            output.fine_tuned if isinstance(output, Figure) else [*filter(None, [output.versus])]
        )
        named += [("method", name) for name in shown or []]
        if isinstance(output, Table):
            for dataset in output.probe or []:
                self.dataset(dataset)
            for row in output.published:
                named += row.selects.items()
        for axis, name in named:
            if name not in known[axis]:
                raise unknown(axis, name, known[axis])
        for name, whole in zip(output.experiments, experiments, strict=True):
            methods = [method for method in whole.methods if method in (output.methods or [method])]
            if not methods or set(whole.targets).isdisjoint(output.targets or whole.targets):
                raise InputError(
                    f"its targets and methods leave nothing of the experiment '{name}'."
                )
            for method in (method for method in shown or [] if method not in methods):
                raise InputError(f"it needs the method '{method}' from the experiment '{name}'.")
            if output.kind == "regret" and whole.baseline_method not in methods:
                raise InputError(f"its methods must include '{whole.baseline_method}'.")
            if not self.has_axes(whole.model_copy(update={"methods": methods}), output.about):
                raise InputError(f"it needs {output.about.needs} from the experiment '{name}'.")


def _with_folder(source: Source) -> Source:
    """A model's folder counts as its weights, so that a change in it is noticed."""
    if source.model.startswith(LOCAL) and not (source.weights or source.url or source.pretrain):
        return source.model_copy(update={"weights": source.model.removeprefix(LOCAL)})
    return source


def _default_names(name: str, experiments: list[str]) -> dict[str, str]:
    """The first experiment gets the bare name, and the others add their own."""
    names: dict[str, str] = {}
    for experiment in experiments:
        full = f"{name}_{re.sub(r'[^A-Za-z0-9]', '_', experiment)}" if names else name
        names[f"{full}_{len(names)}" if full in names else full] = experiment
    return names
