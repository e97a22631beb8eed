"""From the fitted forecasters and encoders to the tables of `Explanations`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.channels import describe_channel
from diurna.core.tables import KEYS
from diurna.explain.attention import attention_by_day
from diurna.explain.learned import correlate, decoded_curves, mark_significant, name_features
from diurna.explain.weights import cluster_differences, cluster_weights, summarise_weights
from diurna.features.catalogue import Catalogue
from diurna.report.sentences.terms import describe_input
from diurna.tasks.forecast.explanations import Explanations, meanings_of
from diurna.tasks.forecast.inputs import DayTables
from diurna.tasks.forecast.rating import RatingModel

if TYPE_CHECKING:
    from diurna.features.learned.encoder import DayEncoder

# This many days give a correlation to about 0.01.
MOST_DAYS = 20_000

NamedTables = Iterator[tuple[str, pd.DataFrame]]


def explain_forecast(
    ratings: Mapping[str, RatingModel], attention: pd.DataFrame, tables: DayTables, cut: pd.Timestamp, seed: int
) -> Explanations:
    """`tables` should have their learned features built already. Like the encoders, names see no day from `cut` on."""
    learned = _joined(
        part for kind, encoder in tables.encoders.items() for part in _learned(encoder, tables, cut, kind, seed)
    )
    explanations, catalogue = Explanations(**learned, by_person={}, weighted_columns={}), tables.features.catalogue
    parts = [
        ("attention", attention_by_day(own, seed).assign(label=str(label)))
        for label, own in attention.groupby("label", sort=False)
    ]
    for label, rating in ratings.items():
        parts += [(name, table.assign(label=label)) for name, table in rating.forecaster.fitting_tables().items()]
        weights = rating.forecaster.person_weights()
        if (weights := weights.loc[:, (weights != 0).any()]).size:
            explanations.by_person[label] = weights
            meanings = explanations.meanings(rating.candidate.features)
            terms = rating.forecaster.weight_terms()
            explanations.weighted_columns |= {name: terms[name].column for name in weights}
            words = {name: describe_input(terms[name], catalogue, meanings) for name in weights}
            parts += [(name, table.assign(label=label)) for name, table in _weights(weights, words, seed)]
    return replace(explanations, **_joined(parts))


def _joined(parts: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """The tables of each name as one, with the columns that say what a row is about in front."""
    by_name: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for name, table in parts:
        by_name[name] += [table] if len(table) else []
    joined = {name: pd.concat(tables, ignore_index=True) for name, tables in by_name.items() if tables}
    first = ("label", "kind", "channel")
    return {name: table[sorted(table, key=lambda column: column not in first)] for name, table in joined.items()}


def _learned(encoder: "DayEncoder", tables: DayTables, cut: pd.Timestamp, kind: str, seed: int) -> NamedTables:
    yield "encoder_loss", encoder.loss_by_epoch.assign(kind=kind)
    codes = tables[kind].loc[lambda table: table["date"] < cut].dropna(subset=encoder.columns, how="all")
    codes = codes.sample(min(len(codes), MOST_DAYS), random_state=seed % 2**32).sort_values(KEYS, ignore_index=True)
    days, catalogue = codes[KEYS].merge(tables.features.days, "left", KEYS), tables.features.catalogue
    own = {channel: codes[encoder.columns_of(channel)].dropna() for channel in encoder.channels}
    own = {channel: table for channel, table in own.items() if len(table)}
    if not own:
        return
    pairs = mark_significant(
        pd.concat(
            correlate(
                table, days.loc[table.index, _crafted_columns(days, channel, catalogue)], days["person"][table.index]
            ).assign(channel=channel)
            for channel, table in own.items()
        ).reset_index(drop=True)
    )
    pairs.insert(2, "words", pairs["crafted"].map(catalogue.words))
    yield "correlations", pairs.assign(kind=kind)

    found = name_features(pairs)
    meanings, texts = meanings_of(found), ("when_high", "when_low", "top_five")
    for channel, table in own.items():
        names = pd.DataFrame(
            {"feature": table.columns, "name": [catalogue.words(name, meanings) for name in table.columns]}
        )
        names = names.merge(found, "left", "feature").fillna(dict.fromkeys(texts, "") | {"total_r": 0.0})
        names["rank"] = names["total_r"].rank(method="min", ascending=False).astype(int)
        yield "names", names.assign(kind=kind, channel=channel)
        scaled = encoder.channels[channel].model.options.scale_daily
        unit = "share of the day's range" if scaled else describe_channel(channel).unit
        curves = decoded_curves(table, partial(encoder.decode, channel))
        yield "curves", curves.assign(unit=unit, kind=kind, channel=channel)


def _crafted_columns(days: pd.DataFrame, channel: str, catalogue: Catalogue) -> list[str]:
    """Those of the paper's 136 that come from this channel, or its day summaries if the days have none of them."""
    source, present = "acc_g" if channel == "motion_g" else channel, days.columns[days.notna().any()]
    entries = [catalogue.day(name) for name in present]
    crafted = [one.name for one in entries if (one.family, one.channel) == ("wrist", source)]
    return crafted or [one.name for one in entries if (one.family, one.channel) == ("channels", channel)]


def _weights(weights: pd.DataFrame, words: dict[str, str], seed: int) -> NamedTables:
    summary = summarise_weights(weights)
    summary.insert(1, "words", summary["feature"].map(words))
    clusters = cluster_weights(weights, seed)
    if clusters is None:
        yield "weights", summary.reindex(columns=[*summary, "gap", "opposite", "f", "p"])
        return
    yield "weights", summary.merge(cluster_differences(weights, clusters.members), "left", "feature")
    yield "clusters", clusters.members.reset_index()
    means = weights.groupby(clusters.members).mean().melt(var_name="feature", value_name="mean", ignore_index=False)
    yield "cluster_means", means.assign(people=clusters.members.value_counts()).reset_index()
    scores = pd.DataFrame(clusters.silhouettes.items(), columns=["clusters", "silhouette"])
    scores["chosen"] = scores["clusters"] == clusters.members.max()
    scores["clear"] = scores["chosen"] & clusters.clear
    yield "silhouettes", scores.assign(by_chance=pd.Series(clusters.by_chance, scores.index).where(scores["chosen"]))
