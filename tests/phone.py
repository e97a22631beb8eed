"""What an engineer would write from export.json alone. It imports nothing of Diurna."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from diurna.features.daily import day_features
from diurna.features.day_grid import DayGrid


def runner(graph):
    """A function that runs a file or a `Graph` in ONNX Runtime, and gives its outputs by name."""
    model = graph.to_onnx() if hasattr(graph, "to_onnx") else onnx.load(graph)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])

    def run(**inputs):
        given = {one.name: np.asarray(inputs[one.name], np.float32) for one in session.get_inputs()}
        return dict(zip((one.name for one in session.get_outputs()), session.run(None, given), strict=True))

    return run


def names(end):
    return [column["name"] for column in end["columns"]]


class Phone:
    def __init__(self, folder):
        self.about = json.loads((folder / "export.json").read_bytes())
        self.graphs = self.about["graphs"]
        self.run = {name: runner(folder / name) for name in self.graphs}

    def forecast(self, file, date, answers, minutes, profile):
        """`answers` are indexed by date, and `minutes` by local time."""
        inputs = self.graphs[file]["inputs"]
        days = pd.date_range(minutes.index[0].normalize(), date)[:-1]
        given = {
            "date": [(date - pd.Timestamp("1970-01-01")).days],
            "answers": answers.reindex(days)[names(inputs["answers"])],
        }
        if "sensors" in inputs:
            rhythms = self.sleep_and_rhythm(minutes, days)
            rows = [self.day_features(inputs["sensors"], minutes, day, rhythms.loc[day]) for day in days]
            given["sensors"] = np.reshape(rows, (len(days), inputs["sensors"]["shape"][1]))
        if "profile" in inputs:
            given["profile"] = [
                profile[one["field"]] == one["equals"] if "equals" in one else profile[one["field"]]
                for one in inputs["profile"]["columns"]
            ]
        return {name: value.item() for name, value in self.run[file](**given).items()}

    def sleep_and_rhythm(self, minutes, days):
        """These are too long to write twice, and have their own tests."""
        whole = minutes.reindex(pd.date_range(minutes.index[0].normalize(), periods=1440 * len(days), freq="min"))
        grid = DayGrid(days, {name: whole[name].to_numpy(float).reshape(-1, 1440) for name in whole})
        return pd.DataFrame(day_features(grid, ["sleep", "rhythm"]), days)

    def day_features(self, sensors, minutes, day, rhythms):
        minutes = minutes.reindex(pd.date_range(day, periods=1440, freq="min"))
        coverage, channels = minutes.notna().any(axis=1).mean(), {name: minutes[name].to_numpy() for name in minutes}
        if not coverage or coverage < sensors["min_coverage"]:
            return [float(not coverage) if name == "not worn" else np.nan for name in names(sensors)]
        worn = np.flatnonzero(minutes.notna().any(axis=1))
        found = {
            "not worn": 0,
            "coverage": coverage,
            "first_worn_h": min(worn[worn >= 240], default=np.nan) / 60,
            "last_worn_h": (worn[-1] + 1) / 60,
            **rhythms,
        }
        for first, last in ((0, 3), (3, 10), (10, 17), (17, 24)):
            found[f"coverage_{first}h_{last}h"] = np.isin(range(60 * first, 60 * last), worn).mean()
        for column in sensors["columns"]:
            if "file" in column and column["name"] not in found:
                encoder = self.graphs[column["file"]]
                curve = channels[encoder["inputs"]["curve"]["channel"]][:, None]
                features = self.run[column["file"]](curve=curve)["features"]
                found |= zip(names(encoder["outputs"]["features"]), features, strict=True)
            elif "statistic" in column:
                values = channels[column["channel"]][60 * column["hours"][0] : 60 * column["hours"][1]]
                known, statistic = values[~np.isnan(values)], column["statistic"].replace("sd", "std")
                needed = channels[column["channel"]][slice(*60 * np.array(column.get("needs_hours", (0, 24))))]
                if len(known) and np.mean(~np.isnan(needed)) >= column.get("needs_share", 0):
                    is_share = statistic == "coverage"
                    found[column["name"]] = len(known) / len(values) if is_share else getattr(np, statistic)(known)
        return [found.get(name, np.nan) for name in names(sensors)]

    def affect(self, file, windows):
        """Each output for a person's windows, which are mappings from a name to its value."""
        return run_windows(self.run[file], self.graphs[file]["inputs"], windows)[0]


def run_windows(run, inputs, windows, norm=None):
    """The outputs for each window, and the last norm. A `norm` that is given stays as it is."""
    running, results = np.zeros(inputs["norm"]["shape"]), []
    for window in windows:
        given = {**window, "window": [window[name] for name in names(inputs["window"])]}
        results.append(run(**given, norm=running if norm is None else norm))
        running = results[-1]["next_norm"]
    return {kind: np.array([one[kind] for one in results]) for kind in ("individual", "population")}, running


def window_features(time_s, rr_ms, confidence):
    """The default models' columns for a 90 s window with no gap."""
    change, rate, trust = np.diff(rr_ms), 60_000 / rr_ms, confidence**2
    share = (time_s - time_s[0]) / np.ptp(time_s)
    taper, residual = share * (1 - share), rr_ms - np.polyval(np.polyfit(share, rr_ms, 1, w=rr_ms**0.5), share)

    def power(low_hz, high_hz):
        hz = np.linspace(low_hz, high_hz, 100)
        sums = np.exp(-2j * np.pi * hz[:, None] * time_s) @ (residual * rr_ms * taper)
        return 2 * np.trapezoid(np.abs(sums) ** 2, hz) / (1000 * rr_ms @ taper**2)

    return {
        "quality": min(rr_ms @ confidence / 90_000, 1),
        "trusted_hr_bpm": 60_000 / np.average(rr_ms, weights=trust),
        "trusted_rmssd_ms": np.average(change**2, weights=trust[1:] * trust[:-1]) ** 0.5,
        "median_diff_ms": np.median(np.abs(change)),
        "iqr_rr_ms": np.ptp(np.percentile(rr_ms, [25, 75])),
        "lf_ms2": power(0.04, 0.15),
        "hf_ms2": power(0.15, 0.4),
        "mean_hr_bpm": rate.mean(),
        "min_hr_bpm": rate.min(),
        "max_hr_bpm": rate.max(),
        "sd_hr_bpm": rate.std(ddof=1),
        "median_rr_ms": np.median(rr_ms),
        "sdnn_ms": rr_ms.std(ddof=1),
        "rmssd_ms": np.mean(change**2) ** 0.5,
        "sd2_ms": (rr_ms[1:] + rr_ms[:-1]).std(ddof=1) / 2**0.5,
        "range_rr_ms": np.ptp(rr_ms),
        **{f"pnn{ms}": 100 * (np.abs(change) > ms).sum() / len(rr_ms) for ms in (10, 20, 50)},
    }
