"""`frozen` against the standard decorator that it stands for."""

import pickle
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace
from functools import cached_property

import pytest

from knncli.core.frozen import frozen

pytestmark = pytest.mark.parametrize("decorate", [frozen, dataclass(frozen=True)], ids=["frozen", "standard"])


def point_class(decorate):
    @decorate
    class Point:
        x: int
        y: int = 0
        label: str = field(default="", compare=False)

        @cached_property
        def total(self):
            return self.x + self.y

    Point.__qualname__ = "Point"
    return Point


def test_values_decide_equality_and_hashes(decorate):
    point = point_class(decorate)
    assert point(1, 2) == point(y=2, x=1, label="other") != point(1, 3)
    assert point(1, 2) != (1, 2) and point(1, 2) != point_class(decorate)(1, 2)
    assert len({point(1), point(1, 0), point(2)}) == 2
    assert repr(point(1)) == "Point(x=1, y=0, label='')"
    assert asdict(replace(point(1), y=5)) == {"x": 1, "y": 5, "label": ""}


def test_nothing_can_be_changed_but_results_can_be_cached(decorate):
    point = point_class(decorate)(1)
    for name in ("x", "y", "new"):
        with pytest.raises(FrozenInstanceError):
            setattr(point, name, 3)
    with pytest.raises(FrozenInstanceError):
        del point.x
    assert point.total == 1 and "total" in vars(point)


def test_instances_can_be_sent_to_a_worker(decorate, monkeypatch):
    point = point_class(decorate)
    point.__module__, point.__qualname__ = "pickle", "Point"
    monkeypatch.setattr(pickle, "Point", point, raising=False)
    assert pickle.loads(pickle.dumps(point(1, 2))) == point(1, 2)
