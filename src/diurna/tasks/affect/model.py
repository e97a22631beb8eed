"""Fitted affect models: applying, storing and loading them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.storage import read_arrays, read_json, write_arrays, write_json
from diurna.features.norms import Norm, NormKind
from diurna.models.scorer import Scorer, softmax
from diurna.settings.affect import Scaling
from diurna.tasks.affect.inputs import is_usable, under_own_norm, with_inputs

if TYPE_CHECKING:
    from diurna.features.person import PersonFeatures
    from diurna.features.study import StudyFeatures

NORMS: tuple[NormKind, ...] = ("individual", "population")
# A quarter of an hour. With less, a person's mean says more about those minutes than about the person.
LEAST_OWN_WINDOWS = 10
BUILTIN = Path(__file__).with_name("arousal")


@dataclass(frozen=True)
class Head:
    """A task's model under one kind of norm. `scaling` is None under the population's."""

    description: str
    population: Norm
    scaling: Scaling | None
    scorer: Scorer

    def apply(self, windows: pd.DataFrame, own: pd.DataFrame | None = None, causal: bool = False) -> Floats:
        """The outputs for one person's windows. Their norm comes from `own`, or else from these windows."""
        features, usable = self.population.features, is_usable(windows)
        windows = with_inputs(windows, features)
        if self.scaling is None:
            inputs = self.population.standardise(windows, "population")
        else:
            own = windows if own is None else with_inputs(own, features)
            inputs = under_own_norm(windows, own, features, self.scaling, self.population if causal else None)
        return self.outputs(inputs.to_numpy(), usable)

    def outputs(self, inputs: Floats, usable: Bools) -> Floats:
        """A probability for each label, or one number. NaN where the window is not usable."""
        scores = self.scorer.scores(inputs)
        return np.where(usable[:, None], softmax(scores) if scores.shape[1] > 1 else scores, np.nan)


@dataclass(frozen=True)
class TaskModel:
    """`labels` is empty if the label is a number."""

    labels: list[str]
    heads: dict[NormKind, Head]

    def apply(self, windows: pd.DataFrame, norm: NormKind, causal: bool, own: pd.DataFrame | None = None) -> Floats:
        outputs = self.heads[norm].apply(windows, own, causal)
        if norm == "individual" and causal:
            early = ~has_own_norm(windows, windows if own is None else own)
            if early.any():
                outputs[early] = self.heads["population"].apply(windows[early])
        return outputs


@dataclass(frozen=True)
class AffectModel:
    """A model for each task of `segments.csv`."""

    tasks: dict[str, TaskModel]

    @property
    def columns(self) -> dict[str, list[str]]:
        """Each task's outputs: `p_<label>`, `p_<task>_<label>` if tasks share the label, or `expected_<task>`."""
        uses = Counter(label for task in self.tasks.values() for label in task.labels)
        return {
            name: [f"p_{label}" if uses[label] == 1 else f"p_{name}_{label}" for label in task.labels]
            or [f"expected_{name}"]
            for name, task in self.tasks.items()
        }

    def probabilities(self, windows: pd.DataFrame, norm: NormKind = "individual", causal: bool = False) -> pd.DataFrame:
        """`columns` for one person's windows, on the same index, with NaN where a window was refused.

        Under the individual norm a probability is relative to the person's other windows: to all of them or,
        if `causal`, to the earlier ones, with the population's model standing in until there are ten.
        """
        names = [name for names in self.columns.values() for name in names]
        if windows.empty:
            return pd.DataFrame(np.empty((0, len(names))), windows.index, names)
        outputs = [task.apply(windows, norm, causal) for task in self.tasks.values()]
        return pd.DataFrame(np.hstack(outputs), windows.index, names)

    def predict(self, features: "StudyFeatures", dates: Iterable[pd.Timestamp] | None = None) -> pd.DataFrame:
        """Everyone's windows, or those on the local `dates`, judged from earlier data under the `norm` named."""
        work = partial(_predict_person, self, None if dates is None else list(dates))
        tables = features.map_people(work, "Applying the affect model")
        found = [table for table in tables if len(table)]
        return pd.concat(found, ignore_index=True) if found else tables[0]

    def save(self, folder: Path) -> None:
        """`model.json`, which is all of a linear model, and `arrays.safetensors` for any SVM or forest."""
        folder.mkdir(parents=True, exist_ok=True)
        tasks = []
        large: dict[str, Any] = {}
        for number, (name, task) in enumerate(self.tasks.items()):
            heads: dict[str, Any] = {}
            for norm, head in task.heads.items():
                scorer = {key: value for key, value in vars(head.scorer).items() if key != "basis"}
                if head.scorer.basis:
                    arrays = head.scorer.basis | {"weights": scorer.pop("weights")}
                    large |= {f"{number}.{norm}.{key}": array for key, array in arrays.items()}
                heads[norm] = vars(head) | {"population": vars(head.population), "scorer": scorer}
            tasks.append({"name": name, "labels": task.labels, **heads})
        write_json({"tasks": tasks}, folder / "model.json")
        if large:
            write_arrays(large, folder / "arrays.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            tasks = read_json(folder / "model.json")["tasks"]
            linear = all("weights" in task[norm]["scorer"] for task in tasks for norm in NORMS)
            large = {} if linear else read_arrays(folder / "arrays.safetensors")
            return cls({task["name"]: _read_task(task, f"{number}.", large) for number, task in enumerate(tasks)})
        except (OSError, ValueError, TypeError, LookupError, SafetensorError) as error:
            raise DiurnaError(
                f"{folder} holds no affect model that can be used ({type(error).__name__}: {error}). "
                "Copy the whole folder again, or make it anew with 'diurna run'."
            ) from None


def builtin_model() -> AffectModel:
    """The arousal model that comes with Diurna, whose labels are `neutral` and `aroused`: docs/arousal-model.md."""
    return AffectModel.load(BUILTIN)


def has_own_norm(windows: pd.DataFrame, own: pd.DataFrame) -> Bools:
    """Whether enough of the person's `own` usable windows have ended by the start of each of `windows`."""
    ends_ns = np.sort(own["end"].array.asi8[is_usable(own)])
    return np.asarray(np.searchsorted(ends_ns, windows["start"].array.asi8, side="right") >= LEAST_OWN_WINDOWS)


def _predict_person(model: AffectModel, dates: list[pd.Timestamp] | None, person: "PersonFeatures") -> pd.DataFrame:
    windows = person.windows
    if windows.empty:
        windows = windows.reindex(columns=["date", "start", "end", "quality", "reason"])
    table = windows[["start", "end"]].join(model.probabilities(windows, "individual", causal=True))
    table.insert(0, "person", person.person)
    table["norm"] = np.where(has_own_norm(windows, windows), "individual", "population") if len(windows) else ""
    table = table.join(windows[["quality", "reason"]])
    return table if dates is None else table[windows["date"].isin(dates)]


def _read_task(task: dict[str, Any], prefix: str, large: dict[str, Any]) -> TaskModel:
    heads = {}
    for norm in NORMS:
        stored, start = task[norm], f"{prefix}{norm}."
        basis = {key.removeprefix(start): array for key, array in large.items() if key.startswith(start)}
        arrays = {key: np.array(value, dtype=float) for key, value in stored["scorer"].items()}
        scorer = Scorer(**arrays | ({"weights": basis.pop("weights")} if basis else {}), basis=basis)
        head = Head(**stored | {"population": Norm(**stored["population"]), "scorer": scorer})
        # A trial shows now, and not in the middle of a study, whether the parts fit together.
        trial = scorer.scores(np.zeros((1, len(head.population.features))))
        if trial.shape != (1, max(1, len(task["labels"]))) or not np.isfinite(trial).all():
            raise ValueError("its weights do not fit its labels")
        heads[norm] = head
    return TaskModel(task["labels"], heads)
