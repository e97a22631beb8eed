"""One channel's day model as an ONNX graph: from a day's curve in its own unit to the learned features."""

import numpy as np

from diurna.core.arrays import namespace
from diurna.core.channels import describe_channel
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.days import fill_and_scale
from diurna.models.autoencoder.model import DayModel
from diurna.models.graph import Graph

USE = "Run it once on each finished day, and keep its features for the forecasters."
CURVE = (
    "One day of the `channel` in its `unit`: a row for each minute of the clock, and evenly spaced samples along the "
    "row. With one sample a row, that is the minute's value. An hour that the clocks skip is missing, and one that "
    "they repeat is the mean of the two. Do not scale it or fill its gaps."
)
FEATURES = "The day's learned features. They are NaN if too little of the day was recorded."


def encoder_graph(model: DayModel, channel: str, columns: list[str]) -> Graph:
    """`columns` are the names of the model's features."""
    graph, unit = Graph(kind="encoder", use=USE), describe_channel(channel).unit
    curve = graph.input("curve", [MINUTES_PER_DAY, model.samples_per_minute], meaning=CURVE, channel=channel, unit=unit)
    day, enough = fill_and_scale(curve[None, ...], model.options)
    features = namespace(day).where(enough[:, :, 0], model.encode(day), np.nan)
    graph.output("features", features, [len(columns)], meaning=FEATURES, columns=[{"name": one} for one in columns])
    return graph
