"""The four choices that define a vote."""

from collections.abc import Container, Iterable

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.encode.dataset import Dataset
from knncli.metrics.metric import definition


@frozen
class Setting:
    """The defaults are textbook kNN."""

    k: int
    metric: str = "euclidean"
    weights: str = "uniform"
    scale: str = "standard"

    @staticmethod
    def textbook(k: int, options: FitOptions) -> "Setting":
        given = {name: getattr(options, name) for name in CHOICES}
        return Setting(k, **{name: value for name, value in given.items() if value})

    def arguments(self) -> list[str]:
        """The options that ask for it."""
        words = ["-k", str(self.k)]
        for name in CHOICES:
            if getattr(self, name) != getattr(Setting, name):
                words += [f"--{name}", getattr(self, name)]
        return words


CHOICES = ("metric", "weights", "scale")  # besides k


def check_fits(
    data: Dataset, balance: bool, metrics: Iterable[str | None], scales: Container[str | None]
) -> None:
    if balance and not data.class_count:
        raise UsageError(
            f"--balance evens out classes, and {data.target.name} is a number. Is --task classify meant?"
        )
    if "learned" in scales and (fixed := [name for name in metrics if definition(name).fixed_scale]):
        raise UsageError(f"--scale learned does not apply to {fixed[0]}, which has its own scale")
