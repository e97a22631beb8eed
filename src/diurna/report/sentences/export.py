"""How an exported graph departs from its model, in words."""

from diurna.models.contract import Departure

REMARKS = {
    "mean_of_groups": "has the mean of all groups' weights, as for someone with no profile. Those of the nearest group "
    "could give another person away.",
    "stand_in": "has a stand-in for the {norm} {original}, which holds other people's windows. In a trial their "
    "outputs differed by {gap:.3f} on average, and on real windows they may differ more. "
    "For the original, add --exact.",
    "holds_windows": "holds the {norm} {original}, and with it other people's windows. Do not hand it to participants.",
}


def describe_departures(file: str, departures: list[Departure]) -> list[str]:
    return [f"{file} {REMARKS[one.kind].format_map(vars(one))}" for one in departures]
