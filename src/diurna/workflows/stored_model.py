"""The model folder: every task's fitted model, with all that is needed to trust and apply it.

It holds JSON and safetensors files only, so loading one runs no code.
"""

import hashlib
import json
import platform
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.storage import digest, read_json, to_json, user_path, write_json
from diurna.core.version import FEATURE_VERSIONS, __version__
from diurna.models.state import FORMAT_VERSION, StateWriter
from diurna.models.storage import refusing_damage, state_reader
from diurna.models.worsening import WorseningDetector
from diurna.settings import Settings
from diurna.tasks.alerts import fit_detectors
from diurna.tasks.familiarity import ChannelRange, channel_ranges
from diurna.tasks.results import StudyResults

if TYPE_CHECKING:
    from diurna.tasks.affect.model import AffectModel
    from diurna.tasks.forecast.model import ForecastModel
    from diurna.tasks.screen.model import ScreenModel

FORMAT = "diurna model"
MANIFEST = "model.json"
# A task's code is imported only for a model that has the task.
TASK_MODELS = {
    "forecast": "diurna.tasks.forecast.model:ForecastModel",
    "affect": "diurna.tasks.affect.model:AffectModel",
    "screen": "diurna.tasks.screen.model:ScreenModel",
}
LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "numba", "scikit-learn", "safetensors", "torch")
# These name people and paths, and `predict` takes them from the study that it is given.
OF_THE_STUDY_ALONE: dict[str, Any] = {
    **dict.fromkeys(["title", "people", "folder", "sources", "ignore_files", "service", "associations"], True),
    "screen": {"affect_model"},
}


@dataclass(frozen=True)
class StudyModel:
    """A task is None if the study did not have it. `channels` describes the training data, and `detectors` has the
    early warning's starting values for each rating. `feature_versions` are those of the features it was fitted on."""

    settings: Settings
    forecast: "ForecastModel | None" = None
    affect: "AffectModel | None" = None
    screen: "ScreenModel | None" = None
    channels: dict[str, ChannelRange] = field(default_factory=dict)
    detectors: dict[str, WorseningDetector] = field(default_factory=dict)
    feature_versions: dict[str, int] = field(default_factory=FEATURE_VERSIONS.copy)

    @classmethod
    def from_results(cls, results: StudyResults) -> Self:
        """The models that were fitted on all data."""
        return cls._describing_data(results, results.models_to_store, None)

    @classmethod
    def before_cut(cls, results: StudyResults) -> Self:
        """The forecaster that made the held-out forecasts. It knows nothing from the cut on."""
        assert results.forecast is not None
        return cls._describing_data(results, {"forecast": results.forecast.model_before_cut}, results.forecast.cut)

    @classmethod
    def _describing_data(cls, results: StudyResults, models: dict[str, Any], before: pd.Timestamp | None) -> Self:
        study, detectors = results.features.study, {}
        if study.reports is not None:
            reports = study.reports if before is None else study.reports[study.reports["date"] < before]
            detectors = fit_detectors(reports)
        channels = channel_ranges(results.features, before) if set(models) != {"affect"} else {}
        return cls(study.settings, **models, channels=channels, detectors=detectors)

    @property
    def tasks(self) -> dict[str, Any]:
        return {task: model for task in TASK_MODELS if (model := getattr(self, task))}

    @property
    def feature_names(self) -> dict[str, Any]:
        names: dict[str, Any] = {}
        if self.forecast:
            names["forecast"] = {label: one.forecaster.sensor_columns for label, one in self.forecast.ratings.items()}
        if self.affect:
            names["affect"] = {
                name: {norm: head.population.features for norm, head in task.heads.items()}
                for name, task in self.affect.tasks.items()
            }
        return names | ({"screen": self.screen.inputs.names} if self.screen else {})

    def save(self, folder: str | Path) -> None:
        """Write a new model folder, which `load_model` reads."""
        folder = user_path(folder)
        folder.mkdir(parents=True)
        for task, model in self.tasks.items():
            model.save(folder / task)
        writer, files = StateWriter(folder), sorted(path for path in folder.rglob("*") if path.is_file())
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "versions": library_versions(),
            "tasks": list(self.tasks),
            "features": self.feature_names,
            "feature_versions": self.feature_versions,
            "settings": self.settings.model_dump(mode="json", exclude=OF_THE_STUDY_ALONE),
            "channels": writer.write(self.channels),
            "detectors": writer.write(self.detectors),
            "sha256": {path.relative_to(folder).as_posix(): _checksum(path) for path in files},
        }
        write_json(manifest | {"manifest_digest": digest(json.loads(to_json(manifest)))}, folder / MANIFEST)

    def __repr__(self) -> str:
        return f"<StudyModel: {', '.join(self.tasks)}>"


def load_model(folder: str | Path) -> StudyModel:
    """Open a model folder. It holds only JSON and safetensors, so loading runs no code.

    Parameters
    ----------
    folder : str or Path
        The `model` folder that `run` wrote, in this release or an earlier one.

    Returns
    -------
    StudyModel
        Its `forecast`, `affect` and `screen` are None where the study lacked that task. Pass it to `predict` or
        `export`.

    Raises
    ------
    DiurnaError
        If a file is missing or damaged, or the folder is not a Diurna model.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study, out = tempfile.mkdtemp(), tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> _ = diurna.run(study, out, {"forecast": {"features": "crafted"}})
    >>> list(diurna.load_model(f"{out}/model").tasks)
    ['forecast']
    """
    folder = user_path(folder)
    if not (folder / MANIFEST).is_file():
        inner = folder / "model"
        cure = f"Did you mean {inner}?" if inner.is_dir() else "Name the 'model' folder that 'diurna run' wrote."
        raise DiurnaError(f"{folder} is no Diurna model: it has no {MANIFEST}. {cure}")
    with refusing_damage(folder):
        manifest = read_json(folder / MANIFEST)
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise DiurnaError(f"{folder} is no Diurna model: its {MANIFEST} is from something else.")
        reader = state_reader(folder, manifest["format_version"], {})
        _check_files(manifest, folder)
        return StudyModel(
            reader.read(Settings, manifest["settings"]),
            **{task: resolve_name(TASK_MODELS[task]).load(folder / task) for task in manifest["tasks"]},
            channels=reader.read(dict[str, ChannelRange], manifest["channels"]),
            detectors=reader.read(dict[str, WorseningDetector], manifest["detectors"]),
            feature_versions=reader.read(dict[str, int], manifest.get("feature_versions", {})),
        )


def _check_files(manifest: dict[str, Any], folder: Path) -> None:
    if manifest.pop("manifest_digest") != digest(manifest):
        raise ValueError(f"{MANIFEST} has changed since it was written")
    present = {path.relative_to(folder).as_posix(): path for path in folder.glob("*/**/*") if path.is_file()}
    for name, checksum in manifest["sha256"].items():
        if name not in present or _checksum(present[name]) != checksum:
            raise ValueError(f"{name} {'has changed since it was written' if name in present else 'is missing'}")


def _checksum(path: Path) -> str:
    # Git and Windows may change a text file's line ends, which does it no harm.
    content = path.read_bytes()
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if path.suffix == ".json" else content).hexdigest()


def library_versions() -> dict[str, str]:
    installed = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
    return {"diurna": __version__, "python": platform.python_version(), **installed}
