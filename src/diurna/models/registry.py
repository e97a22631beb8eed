"""Every model, by the name that settings and model folders use. A model is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any, Literal

from diurna.core.errors import DiurnaError

Role = Literal["forecast", "affect", "screen"]

MODELS: dict[Role, dict[str, str]] = {
    "forecast": {
        "personal": "diurna.models.personal:PersonalForecaster",
        "multitask": "diurna.models.multitask.forecaster:MultiTaskForecaster",
        "lstm": "diurna.models.attention_lstm.forecaster:LSTMForecaster",
    },
    "affect": {
        "linear": "diurna.models.affect.linear:LinearScorer",
        "svm": "diurna.models.affect.svm:SvmScorer",
        "forest": "diurna.models.affect.forest:ForestScorer",
        "blend": "diurna.models.affect.blend:BlendScorer",
    },
    "screen": {
        "linear": "diurna.models.episode.linear:LinearComponent",
        "convolution": "diurna.models.episode.convolution:ConvolutionComponent",
        "lstm": "diurna.models.episode.lstm:LstmComponent",
    },
}


def model_class(role: Role, name: str) -> Any:
    """The class of the model with this name."""
    if name not in MODELS[role]:
        raise DiurnaError(f"There is no {role} model {name!r}. Choose from: {', '.join(MODELS[role])}.")
    return resolve_name(MODELS[role][name])


def registered_as(model: object) -> tuple[Role, str] | None:
    """The role and name of this model's class, if it has an entry."""
    path = f"{type(model).__module__}:{type(model).__name__}"
    return next(((role, name) for role, entries in MODELS.items() for name in entries if entries[name] == path), None)
