"""What a day encoder learned, in words."""

from collections.abc import Iterator

from diurna.core.channels import describe_channel
from diurna.features.learned.encoder import DayEncoder

METHODS = {
    "temporal": "the LC-LSTM-DAE",
    "static": "the static LC-DAE",
    "linear": "the autoencoder's linear path alone",
    "pca": "principal components",
}


def summary(result: DayEncoder) -> Iterator[str]:
    for channel, encoder in result.channels.items():
        model, errors = encoder.model, encoder.model.errors
        method = METHODS[model.method]
        how = f"{encoder.steps:,} steps on {encoder.days:,} days" if model.weights else f"{encoder.days:,} days"
        text = f"{len(model.kept)} features of {describe_channel(channel).words} come from {method}"
        rate = "one sample a minute" if model.samples_per_minute == 1 else f"{model.samples_per_minute / 60:g} Hz"
        text += f" ({how} at {rate})"
        text += ", because the network learned next to nothing." if model.collapsed else "."
        if errors["mean_day"] > 0:
            text += f" On held-back days their squared error is {errors['model'] / errors['mean_day']:.1%}"
            text += " of the mean day's"
            text += f"; PCA's is {errors['pca'] / errors['mean_day']:.1%}." if model.method != "pca" else "."
        yield text
