"""A comparison of variants in words."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.wording import sentence_case
from diurna.report.numbers import decimals, named_interval, p_value
from diurna.report.sentences.verdict import BASELINES

if TYPE_CHECKING:
    from diurna.tasks.comparison import Comparison

MOST_SENTENCES = 12
CONDITIONS = {
    "forward": "later days",
    "user_dependent": "shuffled days (optimistic)",
    "user_independent": "unseen people",
    "individual": "individual norms",
    "individual_earlier": "norms from earlier windows",
    "population": "population norms",
    "by_person": "held-out people",
}


def summary(comparison: "Comparison") -> Iterator[str]:
    if comparison.title:
        yield comparison.title
    groups = comparison.scores.groupby(["outcome", "condition"], sort=False)
    for (outcome, condition), own in islice(groups, MOST_SENTENCES):
        best, worst = own.loc[own["error"].idxmin()], own.loc[own["error"].idxmax()]
        split = f"{condition}, optimistic" if condition == "user_dependent" else condition
        sentence = f"{outcome} ({split}): the error is {best['error']:.4g} with {best['variant']}"
        if len(own) > 1 and own["error"].nunique() == 1:
            sentence = f"{outcome} ({split}): the error is {best['error']:.4g} with every variant"
        elif len(own) > 1:
            tested = comparison.anova.set_index(["outcome", "varied", "within"]).loc[(outcome, "variant", condition)]
            differ = "differ" if tested["p"] < 0.05 else "do not clearly differ"
            sentence += f", up to {worst['error']:.4g} with {worst['variant']}. The variants {differ}"
            sentence += f" (p = {tested['p']:.2g}, {tested['people']:.0f} people)" if tested["p"] >= 0 else ""
        yield f"{sentence}."
    for outcome in comparison.scores["outcome"].unique()[:MOST_SENTENCES]:
        if sentences := " ".join(describe_baselines(comparison, outcome)):
            yield f"{outcome}: {sentences}"
    if len(comparison.paper_protocol):
        yield describe_protocol(comparison.paper_protocol)
    for variant, reason in comparison.failures.items():
        yield f"{variant} could not run. {reason}"


def headline(comparison: "Comparison", scores: pd.DataFrame) -> str:
    """The verdict on the `scores` of one outcome and condition."""
    best = scores.loc[scores["error"].idxmin()]
    if len(scores) == 1:
        alone = "Only one variant could run" if comparison.failures else "There is one variant"
        return f"{alone}, so there is no other to set it against"
    p = comparison.tests_of(best["outcome"], "variant", best["condition"])[1]["p"].item()
    if pd.isna(p):
        return "The variants score alike" if scores["error"].nunique() == 1 else "Too few people have every variant"
    return (
        f"The variants differ, and “{best['variant']}” does best" if p < 0.05 else "The variants do not clearly differ"
    )


def describe_scores(comparison: "Comparison", scores: pd.DataFrame) -> Iterator[str]:
    """The lowest error, and how far it is from the next one that it was tested against."""
    ranked = scores.sort_values("error", kind="stable")
    best, places = ranked.iloc[0], error_places(scores)
    lowest = named_interval(best.rename({"error": "value"}).to_dict(), places)
    yield f"The {'lowest ' * (len(scores) > 1)}{best['measure']} is {lowest}, with “{best['variant']}”."
    if len(scores) == 1:
        return
    pairs, whole = comparison.tests_of(best["outcome"], "variant", best["condition"])
    for other in ranked["variant"][1:]:
        both = [best["variant"], other]
        if len(found := pairs[pairs["first"].isin(both) & pairs["second"].isin(both)].dropna(subset="difference")):
            pair = found.iloc[0]
            sign = 1 if pair["second"] == other else -1
            low, high = sorted(sign * pair[["low", "high"]])
            gap = named_interval({"value": sign * pair["difference"], "low": low, "high": high}, places)
            clear = "" if low > 0 or high < 0 else ", which is no clear difference"
            yield f"In the same people, “{other}” adds {gap}{clear}."
            break
    if not pd.isna(p := whole["p"].item()):
        yield f"Across the {len(scores)} variants, p {'' if p < 0.001 else '= '}{p_value(p)}."


def describe_baselines(comparison: "Comparison", outcome: str) -> Iterator[str]:
    """In how many variants the model beats each baseline. The best of some variants may still be of no use."""
    rows = comparison.baselines
    for baseline in rows["baseline"][rows["outcome"] == outcome].unique() if len(rows) else ():
        own = rows[(rows["outcome"] == outcome) & (rows["baseline"] == baseline)]
        better = int((own["verdict"] == "better").sum())
        some = (
            "no variant"
            if not better
            else "every variant"
            if better == len(own)
            else f"{better} of {len(own)} variants"
        )
        if baseline == "no_sensors":
            yield f"The sensors clearly help in {some}."
        else:
            yield f"{sentence_case(some)} clearly {'beat' if 1 < better < len(own) else 'beats'} {BASELINES[baseline]}."


def describe_protocol(protocol: pd.DataFrame) -> str:
    best = protocol.loc[protocol["best_epoch"].idxmax()]
    return (
        f"By the paper's own measure, the best epoch on the test part, “{best['variant']}” is highest at "
        f"{best['best_epoch']:.2f}. That is optimistic: shuffled labels give {best['best_epoch_shuffled']:.2f}, and an "
        f"epoch chosen in training gives {best['sound']:.2f}."
    )


def error_places(scores: pd.DataFrame) -> int:
    """One decimal more than small errors need, since variants often differ only there."""
    lowest = scores["error"].min()
    return decimals(lowest) + int(lowest < 1)
