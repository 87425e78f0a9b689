"""What an experiment returns."""

from dataclasses import dataclass, field

from matplotlib.figure import Figure


@dataclass
class Measure:
    """One figure of ours, beside the reference and the bar that it must clear."""

    what: str
    ours: str
    reference: str = ""
    must_show: str = ""
    holds: bool = True


@dataclass
class Finding:
    """One section of docs/experiments.md."""

    title: str
    setting: str  # The data, its creators and the method; says so if the data is a stand-in.
    measures: list[Measure] = field(default_factory=list)
    why: str = ""  # A few sentences that explain the figures.
    picture: Figure | None = None
