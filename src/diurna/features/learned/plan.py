"""Which channels, at what rate, for how many steps. Costs come from a formula, so the plan is the same anywhere."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from diurna.core.channels import describe_channel
from diurna.core.errors import DiurnaError
from diurna.core.progress import Cost
from diurna.core.quality import Note
from diurna.core.storage import digest
from diurna.features.curves import fastest_rate_hz
from diurna.features.study import StudyFeatures
from diurna.models.autoencoder.fitting import MIN_DAYS, held_back_days
from diurna.models.autoencoder.options import Kind, Options
from diurna.models.splits import latest_share
from diurna.settings import Settings
from diurna.settings.autoencoder import MINUTE_RATE_HZ, RATES_HZ, AutoencoderSettings

FIRST_CHANNELS = ("eda_us", "temp_c", "acc_g", "steps", "activity", "hr_bpm", "motion_g")
# Below these values, in the channel's unit, the logarithmic scale turns linear. For counts it is 1.
LOG_KNEES = {"eda_us": 0.05, "motion_g": 0.01}
# Under a budget, more days than these would cost time to read and add little.
MAX_BUDGET_DAYS = 20_000
MIN_STEPS = 50
RAW_DAY_READ_S, MINUTE_DAY_READ_S = 0.03, 0.0005
# Importing PyTorch, and the like.
START_S = 4.0
TOO_SHORT = "too little of the day was recorded for learned features"


@dataclass(frozen=True, eq=False)
class ChannelPlan:
    """`days` (person, date) are the ones to learn from."""

    channel: str
    days: pd.DataFrame
    rate_hz: float
    options: Options

    @property
    def samples_per_minute(self) -> int:
        return round(60 * self.rate_hz)

    def untrained(self) -> "ChannelPlan":
        """The plan for the linear path alone, if that sees all that the network would. Otherwise the same plan."""
        if self.options.kind == "pca" or not self.options.linear_path or self.samples_per_minute > 1:
            return self
        return dataclasses.replace(self, options=dataclasses.replace(self.options, epochs=0))

    @property
    def steps(self) -> int:
        if self.options.kind == "pca":
            return 0
        batches = math.ceil((len(self.days) - held_back_days(len(self.days))) / self.options.batch_size)
        return min(self.options.epochs * batches, self.options.max_steps or 2**62)

    @property
    def step_s(self) -> float:
        """One step on one core of a current processor: a fixed part, the inner layers, and the minute layer."""
        options = self.options
        inner = options.minute_width * (options.frame_width + 64) * options.batch_size * 5e-7
        minute = self.samples_per_minute * (options.minute_width + 4) * (options.batch_size + 8) * 2.3e-7
        return 0.006 + inner + minute

    @property
    def cost_s(self) -> float:
        """What counts against the budget."""
        return self.steps * self.step_s + (RAW_DAY_READ_S * len(self.days) if self.samples_per_minute > 1 else 0)

    @property
    def day_s(self) -> float:
        """Reading and preparing one day, to learn from it or to encode it."""
        return RAW_DAY_READ_S if self.samples_per_minute > 1 else MINUTE_DAY_READ_S

    def fitting_s(self, fine_tune: bool) -> float:
        """Reading the days and training on them. Fine-tuning counts in full, though it may stop early."""
        steps, days = self.steps, len(self.days)
        if fine_tune and steps:
            batches = np.ceil(self.days["person"].value_counts() / self.options.batch_size).sum()
            steps, days = steps + self.options.epochs * int(batches), 2 * days
        return steps * self.step_s + days * self.day_s


def plan_channels(
    features: StudyFeatures, train_days: pd.DataFrame, kind: Kind, settings: Settings, fraction: float = 1
) -> tuple[list[ChannelPlan], list[Note]]:
    """A plan for each channel that has enough of `train_days`. The channels share the budget equally.

    Of each person's days that are full enough, a channel learns from the latest `fraction`.
    """
    days_hash = pd.util.hash_pandas_object(train_days[["person", "date"]], index=False).sum()
    if (key := digest(days_hash, kind, fraction, settings.model_dump(mode="json"))) not in features.plans:
        features.plans[key] = _plan(features, train_days, kind, settings, fraction)
    plans, notes = features.plans[key]
    return plans, notes


def _plan(
    features: StudyFeatures, train_days: pd.DataFrame, kind: Kind, settings: Settings, fraction: float
) -> tuple[list[ChannelPlan], list[Note]]:
    chosen = settings.autoencoder
    days, notes = _days_by_channel(features, train_days, chosen, fraction)
    share_s = _budget_s(chosen, max(map(len, days.values()))) / len(days)
    plans = []
    for channel, rows in days.items():
        if share_s < math.inf and len(rows) > MAX_BUDGET_DAYS:
            rows = rows.sample(MAX_BUDGET_DAYS, random_state=settings.seed).sort_index()
        plan = ChannelPlan(channel, rows, MINUTE_RATE_HZ, _options(channel, kind, settings))
        plan = dataclasses.replace(plan, rate_hz=_rate_hz(plan, features, share_s, settings))
        if plan.steps * plan.step_s > share_s:
            steps = max(int(share_s / plan.step_s), MIN_STEPS)
            plan = dataclasses.replace(plan, options=dataclasses.replace(plan.options, max_steps=steps))
        plans.append(plan)
    return plans, notes


def _budget_s(chosen: AutoencoderSettings, days: int) -> float:
    if chosen.budget_s == "auto":
        return min(max(0.002 * days, 3), 60)
    return math.inf if chosen.budget_s == "unlimited" else chosen.budget_s


def _days_by_channel(
    features: StudyFeatures, train_days: pd.DataFrame, chosen: AutoencoderSettings, fraction: float
) -> tuple[dict[str, pd.DataFrame], list[Note]]:
    if unknown := [name for name in chosen.channels if name not in features.channels]:
        raise DiurnaError(
            f"autoencoder.channels names {', '.join(unknown)}, which the study does not have by the minute. "
            f"Choose from: {', '.join(features.channels) or 'none'}."
        )
    keys = ["person", "date"]
    table = features.days.merge(train_days[keys].drop_duplicates(), on=keys)
    days, notes = {}, []
    for channel in chosen.channels or [name for name in features.channels if name != "worn"]:
        coverage = table[f"{channel}_coverage"]
        is_full = ((coverage > 0) & (coverage >= chosen.min_coverage)).to_numpy()
        days[channel] = table.loc[latest_share(table, is_full, fraction), keys]
        notes.append(Note("dropped", "day", TOO_SHORT, int((coverage > 0).sum() - is_full.sum()), channel))
    enough = [channel for channel in days if len(days[channel]) >= MIN_DAYS]
    if not enough:
        raise DiurnaError(
            f"Learned features need {MIN_DAYS} training days on which a channel covers {chosen.min_coverage:.0%} of "
            f"the minutes, and the best channel has {max(map(len, days.values()), default=0)}. "
            "Lower autoencoder.min_coverage, or use other features."
        )
    if not chosen.channels:
        enough.sort(key=lambda name: ((*FIRST_CHANNELS, name).index(name), -len(days[name])))
        del enough[chosen.max_channels :]
    for channel in days:
        if channel not in enough:
            reason = "too few days" if len(days[channel]) < MIN_DAYS else "more channels than autoencoder.max_channels"
            notes.append(Note("dropped", "channel", f"no learned features: {reason}", channel=channel))
    return {channel: days[channel] for channel in enough}, notes


def _options(channel: str, kind: Kind, settings: Settings) -> Options:
    chosen = settings.autoencoder
    knee = 1.0 if describe_channel(channel).kind == "count" else LOG_KNEES.get(channel)
    shared = chosen.model_dump(include={entry.name for entry in dataclasses.fields(Options)})
    return Options(kind=kind, log_knee=knee if chosen.log_scale else None, seed=settings.seed, **shared)


def _rate_hz(plan: ChannelPlan, features: StudyFeatures, share_s: float, settings: Settings) -> float:
    """The rate asked for, or else the highest at which all epochs fit the budget; never above the data's own."""
    asked = settings.autoencoder.rate_hz
    if plan.options.kind == "pca":
        return MINUTE_RATE_HZ
    if asked == "auto":
        affordable = (rate for rate in RATES_HZ if dataclasses.replace(plan, rate_hz=rate).cost_s <= share_s)
        asked = next(affordable, MINUTE_RATE_HZ)
    if asked == MINUTE_RATE_HZ:
        return MINUTE_RATE_HZ
    people = plan.days.groupby("person")["date"]
    own = [fastest_rate_hz(features.person(str(person)), plan.channel, dates) for person, dates in people]
    return min(asked, max(own) if settings.wrist.upsample else min(own))


def learning_cost(plans: Sequence[ChannelPlan], settings: Settings, encoded_days: int = 0) -> Cost:
    """Fitting every channel's model, and then encoding so many days with each."""
    chosen, trains = settings.autoencoder, any(plan.steps for plan in plans)
    seconds = sum(plan.fitting_s(chosen.fine_tune) + encoded_days * plan.day_s for plan in plans)
    has_cure = trains and (chosen.budget_s != "auto" or chosen.fine_tune)
    cure = "lower autoencoder.epochs, autoencoder.rate_hz or autoencoder.budget_s"
    return Cost("learning day features", START_S * trains + seconds, cure * has_cure)
