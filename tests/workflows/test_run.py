import pandas as pd

import diurna


def test_tasks_run_side_by_side_give_what_they_give_in_turn(tmp_path, monkeypatch):
    study = tmp_path / "study"
    diurna.simulate_study(study, ["ratings", "segments"], people=5, days=21)
    # Too few people to screen, so a failure has to come back as well.
    (study / "assessments.csv").write_text("person,date,phq9\np1,2024-01-20,12\n")
    quick = {"forecast": {"features": "crafted"}, "affect": {"models": ["linear"], "features": ["rate"]}}
    in_turn = diurna.run(study, tmp_path / "in turn", quick)
    monkeypatch.setenv("DIURNA_JOBS", "2")
    side_by_side = diurna.run(study, tmp_path / "side by side", quick)
    assert list(side_by_side.failures) == ["screen"]
    assert side_by_side.summary() == in_turn.summary()
    pd.testing.assert_frame_equal(side_by_side.affect.heldout, in_turn.affect.heldout)
    pd.testing.assert_frame_equal(side_by_side.quality, in_turn.quality)
    assert (tmp_path / "side by side/report.html").read_bytes() == (tmp_path / "in turn/report.html").read_bytes()
