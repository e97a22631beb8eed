"""What every model in the registry does. The modules here add what each task asks of its models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

from diurna.core.errors import DiurnaError
from diurna.models.storage import Stored


@dataclass(frozen=True)
class Departure:
    """What a user must know of an exported graph. `gap` is a stand-in's mean difference from the `original`."""

    kind: Literal["mean_of_groups", "stand_in", "holds_windows"]
    norm: str = ""
    original: str = ""
    gap: float = 0.0


# It has scikit-learn's interface without its base class, whose import would be a large part of a nightly run.
@dataclass(eq=False)
class Model(Stored, ABC):
    """A dataclass whose fields are its settings. What `fit` learns is a field with `init=False` and `repr=False`, whose
    name ends in an underscore. With that it can be saved, loaded, cloned and put at the end of a scikit-learn pipeline.
    """

    # Whether it predicts with the array API alone, so that the same code can write an ONNX graph.
    exportable: ClassVar[bool] = False

    @abstractmethod
    def fit(self, X: Any, y: Any) -> Self: ...

    @abstractmethod
    def predict(self, X: Any) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self) if setting.init}

    def set_params(self, **params: Any) -> Self:
        vars(self).update(replace(self, **params).get_params())
        return self

    def require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise DiurnaError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")

    def cannot_export(self) -> DiurnaError:
        """What a model raises that has no graph, so that an export never leaves it out in silence."""
        return DiurnaError(f"{type(self).__name__} has no ONNX graph, so a model that uses it cannot be exported.")

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(allow_nan=True))
