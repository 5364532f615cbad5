"""What the options types share: construction from keywords, and checks whose errors name the flag."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, Self

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen

Names = str | Sequence[str]  # columns by header or position, as a list or joined by commas
LARGEST_COUNT = 2**32
_PARAMETERS = {
    "minkowski:P": (1.0, "a power P of at least 1", 3.0),
    "softmax:T": (1e-100, "a temperature T above 0", 0.5),
}


@frozen
class Options:
    """None means that knn infers the value."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """This step's share of a command's keywords."""
        given = {field.name: keywords.get(field.name) for field in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _as_strings(self, *names: str) -> None:
        """An option that repeats also takes one value."""
        for name in names:
            if (values := getattr(self, name)) is not None:
                many = isinstance(values, Iterable) and not isinstance(values, str)
                self._set(name, tuple(map(str, values if many else [values])))

    def _check_choice(self, name: str, allowed: Sequence[str]) -> None:
        if (given := getattr(self, name)) is not None:
            self._set(name, choice(name, given, allowed))

    def _check_count(self, name: str, least: int) -> None:
        if (value := getattr(self, name)) is None:
            return
        if not isinstance(value, Integral):
            raise UsageError(f"{flag(name)} takes a whole number, not {value!r}")
        self._set(name, value := int(value))
        if not least <= value < LARGEST_COUNT:
            bound = f"at least {least}" if value < least else f"under {LARGEST_COUNT:,}"
            raise UsageError(f"{flag(name)} must be {bound}, not {value}")

    def _check_share(self, name: str, example: float) -> None:
        if (value := getattr(self, name)) is not None and not (
            isinstance(value, Real) and 0 < float(value) < 1
        ):
            shown = f"{value:g}" if isinstance(value, Real) else repr(value)
            raise UsageError(f"{flag(name)} must lie between 0 and 1, such as {example}, not {shown}")


def flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")


def require_one(sources: Mapping[str, object], if_none: str) -> None:
    """`sources` has what was given for each way to name the queries."""
    given = [name for name, present in sources.items() if present]
    if len(given) != 1:
        raise UsageError(f"give only one of {' and '.join(given)}" if given else if_none)


def choice(name: str, given: object, allowed: Sequence[str]) -> str:
    """The value in lower case. An entry of `allowed` with a colon takes a number after it."""
    value = str(given).strip().lower()
    if "," in value:
        raise UsageError(f"{flag(name)} takes one value here; knn tune-k compares several")
    family, _, number = value.partition(":")
    if form := next((entry for entry in allowed if entry.startswith(f"{family}:")), None):
        least, wanted, example = _PARAMETERS[form]
        if not _is_at_least(number, least):
            raise UsageError(f"{flag(name)} {form} needs {wanted}, such as {family}:{example:g}")
    elif value not in allowed:
        raise UsageError(f"{flag(name)} is one of {', '.join(allowed)}, not '{given}'")
    return value


def _is_at_least(text: str, least: float) -> bool:
    try:
        return float(text) >= least
    except ValueError:
        return False


def refuse_others(keywords: Mapping[str, Any], allowed: type, function: str) -> None:
    """`allowed` is the TypedDict of a function's keywords."""
    for name in keywords:
        if name not in allowed.__annotations__:
            raise UsageError(f"{function}() has no option '{name}'")
