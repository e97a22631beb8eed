import io
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import diurna
from tests.report.pages import FORMULA, text_of


def test_results_show_their_sentences_and_figures(results, predictions, study):
    for result in (results, *results.tasks.values(), predictions, diurna.extract_features(study)):
        shown = result._repr_html_()
        assert result.summary()[0] in text_of(shown)
        assert "<img" not in shown
        assert ("<svg" in shown) == (result is not predictions)


def test_plots_draw_the_results_own_numbers(results, predictions):
    rows = results.forecast.heldout.query("label == 'mood' and person == @FORMULA")
    figure = results.forecast.plot_forecasts("mood", [FORMULA])
    answers, forecasts = figure.axes[0].lines
    assert (list(answers.get_ydata()), list(forecasts.get_ydata())) == (list(rows["observed"]), list(rows["forecast"]))
    figure.savefig(io.BytesIO(), format="png")
    assert FORMULA in "".join(ElementTree.fromstring(figure._repr_svg_()).itertext())
    assert len(predictions.plot_forecasts("p05").axes) == 2


def test_an_unknown_name_gets_a_message(results):
    for plot in (results.forecast.plot_errors, results.affect.plot_performance, results.plot_reconstructions):
        with pytest.raises(diurna.DiurnaError):
            plot("absent")
    with pytest.raises(diurna.DiurnaError, match="nobody"):
        results.forecast.plot_forecasts("mood", ["nobody"])


def test_results_load_no_matplotlib_and_reports_no_pyplot():
    code = (
        "import sys, diurna.workflows.run, diurna.workflows.predict; assert 'matplotlib' not in sys.modules;"
        "import diurna.report.page, diurna.report.daily; assert not {'matplotlib.pyplot', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
