import pandas as pd
import pytest

import diurna
from tests.report.pages import LABELS, PEOPLE, RATINGS

QUICK = {
    "forecast": {"features": ["crafted", "pca"], "also_splits": "user_dependent"},
    "affect": {"models": ["linear"], "features": ["core"], "scalings": ["centred"], "folds": 3, "random_splits": 1},
    "screen": {"candidates": ["linear"], "folds": 3, "norms": ["individual"]},
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """All three tasks, with names that are markup, formulas and other scripts, and one broken file."""
    folder = tmp_path_factory.mktemp("report") / "study"
    diurna.simulate_study(folder, people=12, days=20)
    for path in folder.glob("*.csv"):
        table = pd.read_csv(path).replace({"person": PEOPLE, "label": LABELS}).rename(columns=RATINGS)
        table.to_csv(path, index=False)
    for old, new in PEOPLE.items():
        (folder / "recordings" / old).rename(folder / "recordings" / new)
    settings = (folder / "study.toml").read_text()
    (folder / "study.toml").write_text(settings.replace("stress", f'"{RATINGS["stress"]}"'), encoding="utf-8")
    (folder / "recordings" / "p04" / "broken.zip").write_bytes(b"PK\x03\x04 cut short")
    return folder


@pytest.fixture(scope="session")
def results(study):
    return diurna.run(study, study.parent / "run", QUICK)


@pytest.fixture(scope="session")
def page(study, results):
    return (study.parent / "run" / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def predictions(study, results):
    return diurna.predict(study.parent / "run" / "model", study, study.parent / "predict")
