"""What the forecasters learned, as tables in plain words."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.features.catalogue import Meanings
from diurna.tasks.result_base import Plots, Result

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart


@dataclass(repr=False, eq=False)
class Explanations(Result):
    """A table is empty where the models give no ground for it. docs/explanations.md describes the columns.

    Of the learned features, by `kind` of encoder and `channel`, whether or not a forecaster chose them:
    - `correlations` with the same channel's crafted features, their `names`, and the day `curves` they decode to.
    - `encoder_loss`: the autoencoder's error after each epoch.

    Of each rating's forecaster, by `label`:
    - `attention`: the LSTM's, by days before. `lstm_loss`: its error after each epoch.
    - `profile_silhouettes`: the multitask model's search for the number of profile groups.
    - `weights`: each sensor feature's weight across people, and how it differs between their clusters.
    - `clusters`: each person's. `cluster_means`: each cluster's weights. `silhouettes`: how well they separate.

    `weighted_columns` names the day feature that each weight reads.
    """

    kind = "explanations"

    correlations: pd.DataFrame = field(default_factory=pd.DataFrame)
    names: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    attention: pd.DataFrame = field(default_factory=pd.DataFrame)
    weights: pd.DataFrame = field(default_factory=pd.DataFrame)
    clusters: pd.DataFrame = field(default_factory=pd.DataFrame)
    cluster_means: pd.DataFrame = field(default_factory=pd.DataFrame)
    silhouettes: pd.DataFrame = field(default_factory=pd.DataFrame)
    encoder_loss: pd.DataFrame = field(default_factory=pd.DataFrame)
    lstm_loss: pd.DataFrame = field(default_factory=pd.DataFrame)
    profile_silhouettes: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_person: dict[str, pd.DataFrame] = field(default_factory=dict)
    weighted_columns: dict[str, str] = field(default_factory=dict)
    noun: str = "forecast"

    def person_weights(self, person: str, label: str) -> pd.DataFrame:
        """One person's `weight` for each `feature`, largest first, beside everyone's `mean` and `sd`."""
        if label not in self.by_person:
            have = ", ".join(self.by_person) or "no rating"
            raise DiurnaError(f"There are no sensor weights for {label!r}. The models have them for {have}.")
        if person not in self.by_person[label].index:
            raise DiurnaError(f"There are no weights for {person!r}, who gave no answer about {label}. Check the id.")
        table = self.weights.loc[self.weights["label"] == label, ["feature", "words", "mean", "sd"]]
        table.insert(2, "weight", table["feature"].map(self.by_person[label].loc[person]))
        return table.sort_values("weight", key=abs, ascending=False, kind="stable", ignore_index=True)

    def meanings(self, kind: str) -> Meanings:
        return meanings_of(self.names[self.names["kind"] == kind]) if len(self.names) else {}

    def words_of(self, label: str) -> pd.Series:
        """The plain words for each weighted feature, largest weight first."""
        return _rows(self.weights, label=label).set_index("feature")["words"]

    def plot_weights(self, label: str) -> "Chart":
        """Each person's largest sensor weights, by group if the groups are clearer than chance."""
        from diurna.figures.explanations import plot_weights

        words, scores, groups = self.words_of(label), self.silhouettes, None
        if len(scores) and ((scores["label"] == label) & scores["clear"]).any():
            groups = _rows(self.clusters, label=label).set_index("person")["cluster"]
        return plot_weights(self.by_person[label], words, groups, self.noun)

    def plot_attention(self, label: str | None = None) -> "Chart":
        """The LSTM's attention by days before, for one rating or all."""
        from diurna.figures.explanations import plot_attention

        return plot_attention(_rows(self.attention, label=label))

    def plot_decoded(self, kind: str | None = None, features: list[str] | None = None) -> "Chart":
        """The days that learned features decode to. By default, a few that change their channel's day most."""
        from diurna.figures.explanations import plot_decoded

        return plot_decoded(_one_kind(self.curves, kind), features)

    def plot_correlations(self, channel: str, kind: str | None = None) -> "Chart":
        """One channel's learned features against its crafted ones."""
        from diurna.figures.explanations import plot_correlations

        return plot_correlations(_rows(_one_kind(self.correlations, kind), channel=channel))

    def plot_encoder_loss(self, kind: str | None = None) -> "Chart":
        """Each channel's error on held-back days by epoch, for one kind of autoencoder or all."""
        from diurna.figures.training import plot_encoder_loss

        return plot_encoder_loss(_rows(self.encoder_loss, kind=kind), "kind")

    def plot_lstm_loss(self, label: str | None = None) -> "Chart":
        """The LSTM's error on its validation answers by epoch, for one rating or all."""
        from diurna.figures.training import plot_lstm_loss

        return plot_lstm_loss(_rows(self.lstm_loss, label=label), "label")

    def plot_silhouettes(self, label: str) -> "Chart":
        """The silhouette of each number of profile groups."""
        from diurna.figures.training import plot_silhouettes

        return plot_silhouettes(_rows(self.profile_silhouettes, label=label))

    def _notebook_plots(self) -> Plots:
        return [partial(self.plot_weights, label) for label in self.by_person]

    def __str__(self) -> str:
        return super().__str__() or "No model uses the sensors, so there are no weights to explain."


def meanings_of(names: pd.DataFrame) -> Meanings:
    return {row["feature"]: [row["when_high"], row["when_low"]] for row in names.to_dict("records") if row["when_high"]}


def _rows(table: pd.DataFrame, **wanted: str | None) -> pd.DataFrame:
    for column, value in wanted.items():
        if table.empty:
            raise DiurnaError("The models give no ground for this explanation. See docs/explanations.md.")
        if value is not None and value not in (found := list(table[column].unique())):
            raise DiurnaError(f"There is no such explanation for the {column} {value!r}. Choose from: {found}.")
        table = table if value is None else table[table[column] == value]
    return table


def _one_kind(table: pd.DataFrame, kind: str | None) -> pd.DataFrame:
    rows = _rows(table, kind=kind)
    return rows[rows["kind"] == rows["kind"].iloc[0]]
