"""`models.personal` as a graph. It works out all that is personal from the history, so it adapts on the device."""

import numpy as np

from diurna.models import sensor_effects, trackers
from diurna.models.answer_history import FADING_DAYS, WEEKDAYS, AnswerHistory
from diurna.models.personal import PersonalForecaster
from diurna.workflows.graphs.earlier import days_back, earlier_counts, earlier_means, earlier_sums, latest
from diurna.workflows.graphs.graph import Tensor, join, solve, total


def personal_forecasts(
    model: PersonalForecaster,
    person: str | None,
    weekday: Tensor,
    in_training: Tensor,
    answers: Tensor,
    others: dict[str, Tensor],
    sensors: Tensor | None,
    profile: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Each day's forecast and doubt. `weekday` counts from Monday, and `in_training` flags days."""
    start, weekdays = model.start_, weekday[:, None].equals(np.arange(7.0)).number
    remembered = (answers.known * in_training.number).sum(0).equals(0).number * (person in model.levels_)
    level = weekday * 0 + start.group
    if profile is not None:
        means, weights = np.array([[start.means[name], weight] for name, weight in start.weights.items()]).T
        level += ((profile - means) * weights).filled().sum(0)
    level += remembered * (model.levels_.get(person or "", 0.0) - level)
    if sensors is not None:
        departures = model.departures_.get(person or "", [0.0] * len(model.effects_.penalties))
        level += _sensor_part(model.effects_, sensors, answers, weekdays, remembered * np.array(departures))

    history = model.history_
    doubt = 1 + (1 - _freshness(answers)) * (history.stale_doubt - 1)
    doubt = doubt.where(remembered + earlier_counts(answers) > 0, history.first_doubt)
    return level + _history_part(history, (answers - level) / history.noise, others, weekdays), doubt


def _sensor_part(
    effects: sensor_effects.SensorEffects, values: Tensor, answers: Tensor, weekdays: Tensor, start: Tensor
) -> Tensor:
    half_life, group_days = sensor_effects.NORM_HALF_LIFE_DAYS, sensor_effects.GROUP_SPREAD_DAYS
    deviations = values - earlier_means(values, half_life)
    squares = earlier_sums(deviations**2, half_life) + group_days * np.array(list(effects.spreads.values())) ** 2
    deviations /= (squares / (earlier_counts(deviations, half_life) + group_days)) ** 0.5
    deviations = deviations.clip(*sensor_effects.DEVIATION_LIMITS)
    days = [days_back(deviations, back + 1).filled() for back in range(effects.days)]
    terms = join([days[0], total(days) / effects.days**0.5], 1)
    names = [f"{when}:{column}" for when in ("yesterday", "lately") for column in effects.spreads]
    shared = terms @ np.array([effects.slopes.get(name, 0.0) for name in names])
    if not effects.penalties:
        return shared

    personal = terms.take([names.index(name) for name in effects.penalties], 1)
    shared += (personal * start).sum(1)
    target, changes = (
        each - earlier_means(each, effects.half_life) for each in (answers - shared, personal + 0 * answers[:, None])
    )
    target -= weekdays @ np.array(effects.weekday_changes)
    gram = earlier_sums(changes[:, :, None] * changes[:, None]) + np.diag(list(effects.penalties.values()))
    return shared + (personal * solve(gram, earlier_sums(changes * target[:, None]), len(effects.penalties))).sum(1)


def _history_part(history: AnswerHistory, answers: Tensor, others: dict[str, Tensor], weekdays: Tensor) -> Tensor:
    count = earlier_counts(answers)
    trust = count / (count + history.group_answers)
    levels = _track_levels(answers, count, history.robust) * trust[:, None]
    blend, usual, fresh = _blend_levels(answers, levels, history.robust), levels[:, -1], _freshness(answers)
    surprise = (answers - blend).clip(-2, 2)
    terms = {
        "usual": usual,
        "recent": fresh * (blend - usual),
        "last": fresh * (latest(answers) * trust - blend),
        "constant": count * 0 + 1,
        "own_weekday": _habit(surprise, weekdays),
        "own_weekend": _habit(surprise, weekdays @ np.eye(2)[np.arange(7) // 5]),
    }
    terms |= {f"weekday:{day}": weekdays[:, number] for number, day in enumerate(WEEKDAYS)}
    for name, spread in history.other_spreads.items():
        other = others[name] / spread
        terms[f"other:{name}"] = 1.5 * _freshness(other) * (latest(other) - earlier_means(other, 4))
    return total([terms[name].filled() * weight for name, weight in history.weights.items()])


def _track_levels(answers: Tensor, count: Tensor, robust: bool) -> Tensor:
    back, half_lives = np.arange(float(trackers.MOST_ANSWERS)), np.array(trackers.HALF_LIVES)[:, None]
    places = count[:, None, None] - back
    window = answers.pad(1, 0, 0).op("Compress", answers.pad(1, 0, 0).known > 0).take(places.clip(0))
    weights = pull = (places > 0).number * ((back < np.floor(8 * half_lives)) * 0.5 ** (back / half_lives))
    for _ in range(trackers.MEDIAN_STEPS if robust else 0):
        centre = (window * pull).sum(2, keep=True) / pull.sum(2, keep=True)
        pull = weights / ((window - centre) ** 2 + trackers.SOFTNESS**2).op("Sqrt")
    levels: Tensor = (window * pull).sum(2) / pull.sum(2)
    return levels.filled()


def _blend_levels(answers: Tensor, levels: Tensor, robust: bool) -> Tensor:
    errors = (answers[:, None] - levels).op("Abs")
    size = (earlier_sums(errors.mean(1), 10) + 2) / (earlier_counts(answers, 10) + 2)
    losses = earlier_sums(errors if robust else errors**2 / 3, trackers.ERROR_HALF_LIFE)
    return ((-trackers.EAGERNESS * losses / size[:, None]).op("Softmax") * levels).sum(1)


def _freshness(answers: Tensor) -> Tensor:
    day = answers.row_numbers()
    return (FADING_DAYS / (FADING_DAYS + day - latest(day + 0 * answers) - 1)).filled()


def _habit(surprise: Tensor, kinds: Tensor) -> Tensor:
    sums, counts = (earlier_sums(kinds * each[:, None], 35) for each in (surprise, surprise * 0 + 1))
    own_sum, own_count = (kinds * sums).sum(1), (kinds * counts).sum(1)
    return (own_sum - own_count * sums.sum(1) / (counts.sum(1) + 1)) / (own_count + 4)
