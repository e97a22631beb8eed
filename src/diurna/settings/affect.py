"""Settings for momentary affect."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from diurna.settings.section import OneOrMore, Section, registered

ModelKind = Annotated[str, registered("affect")]
FeatureSet = Literal["rate", "core", "all", "paper", "sensors", "changes"]
Sensor = Literal["beats", "pulse", "conductance", "temperature", "movement"]
NormSpan = Literal["session", "person", "population"]
Scaling = Literal["centred", "standardised"]
Seconds = Annotated[int, Field(ge=30, le=3600)]


class AffectSettings(Section):
    """The `[affect]` table."""

    labels: Literal["auto", "classes", "numbers"] = "auto"
    """Whether labels are classes or a scale. With "auto", five or more distinct numbers are a scale."""
    ratings: Annotated[tuple[str, ...], OneOrMore] = ()
    """Ratings of reports.csv whose timed answers serve as labels, each as a task of its own."""
    minutes_before: int = Field(10, ge=1, le=240)
    """How many minutes before such an answer make its segment."""
    window_s: Annotated[int, Field(ge=20, le=300)] | None = None
    """The length of a window. Unset: 90 s, or 60, 45, 30 or 20 s if that is what the segments hold."""
    sensors: Annotated[tuple[Sensor, ...], OneOrMore] = get_args(Sensor)
    """The sensors that a model may read, where the study has them. "pulse" is the amplitude of the pulse wave."""
    norm_over: Literal["auto", NormSpan] = "auto"
    """What a window is compared with. "auto" is its session or, if sessions hold just one label, the population."""
    models: Annotated[tuple[ModelKind, ...], OneOrMore] = Field(("linear", "svm", "forest", "blend"), min_length=1)
    """The models to choose among, simplest first."""
    features: Annotated[tuple[FeatureSet, ...], OneOrMore] = Field(
        ("rate", "core", "all", "sensors", "changes"), min_length=1
    )
    """The feature sets to choose among, simplest first."""
    scalings: Annotated[tuple[Scaling, ...], OneOrMore] = Field(("centred", "standardised"), min_length=1)
    """The individual norms to choose among: less the person's mean, or also divided by their SD."""
    covariates: Annotated[tuple[str, ...], OneOrMore] = ()
    """Columns of people.csv for the baseline with no physiology, beside age, gender, site, device and arm."""
    folds: int = Field(5, ge=3, le=20)
    """People are dealt into this many parts, and each is held out in turn."""
    calibrate: bool = True
    """Calibrate probabilities, or a scale, on people whom the model has not seen. An SVM's are always calibrated."""
    leaf_windows: int = Field(3, ge=1, le=1000)
    """The fewest windows in a leaf of a forest's tree."""
    middle_s: tuple[Seconds, Seconds] | None = None
    """Train on only this many seconds in the middle of each segment: for a task with two labels, and with more."""
    random_splits: int = Field(0, ge=0, le=5000)
    """Also score a forest and an SVM on this many random 7:3 splits of the windows, which is optimistic."""

    @field_validator("sensors")
    @classmethod
    def _can_show_affect(cls, sensors: tuple[Sensor, ...]) -> tuple[Sensor, ...]:
        if "beats" not in sensors and "conductance" not in sensors:
            raise ValueError('must have "beats" or "conductance", since the others cannot show affect alone')
        return sensors


PAPER_AFFECT: dict[str, Any] = {
    "window_s": 90,
    "sensors": ["beats"],
    "norm_over": "person",
    "models": ["forest"],
    "features": ["paper"],
    "scalings": ["standardised"],
    "calibrate": False,
    "leaf_windows": 1,
    "middle_s": [180, 300],
    "random_splits": 500,
}
