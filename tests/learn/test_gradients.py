"""Every hand-derived gradient against finite differences."""

import numpy as np
import pytest

from knncli.learn.nca_loss import Batch, nca_gradient
from knncli.learn.network import Ensemble

STEP = 1e-6


def slope(loss, start, direction):
    return (loss(start + STEP * direction) - loss(start - STEP * direction)) / (2 * STEP)


@pytest.mark.parametrize("scores", [1, 3])
def test_the_network(scores):
    random, blocks = np.random.default_rng(0), np.array([0, 0, 1, 2, 2])
    shapes = {"gates": (3, 1), "first": (5, 7), "second": (7, 7), "output": (7, scores), "skip": (5, scores)}
    shapes |= {"first_bias": (1, 7), "second_bias": (1, 7), "output_bias": (1, scores)}
    parameters = {name: random.normal(size=(2, *shape)) for name, shape in shapes.items()}
    x, grad_scores = random.normal(size=(2, 20, 5)), random.normal(size=(2, 20, scores))
    ensemble = Ensemble(parameters, blocks, [])
    gradients = ensemble.backward(x, *ensemble.forward(x)[1:], grad_scores)
    assert set(gradients) == set(parameters)
    for name, gradient in gradients.items():

        def loss(value, name=name):
            return np.sum(Ensemble(parameters | {name: value}, blocks, []).forward(x)[0] * grad_scores)

        direction = random.normal(size=gradient.shape)
        assert slope(loss, parameters[name], direction) == pytest.approx(np.sum(gradient * direction), 1e-4)


@pytest.mark.parametrize("task", ["classes", "added", "multiplied"])
def test_the_nca_loss(task):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 60) if task == "classes" else random.uniform(1, 3, 60)
    trend = random.normal(0, 0.5, (60, 3 if task == "classes" else 1))
    batch = Batch(random.normal(size=(60, 4)), trend, y, 15, proportional=task == "multiplied")
    found, direction = nca_gradient(batch, 0.7), random.normal(size=(60, 4))
    by_points = slope(
        lambda points: nca_gradient(batch._replace(points=points), 0.7).loss, batch.points, direction
    )
    assert by_points == pytest.approx(np.sum(found.grad_points * direction), 1e-4)
    assert slope(lambda strength: nca_gradient(batch, strength).loss, 0.7, 1) == pytest.approx(
        found.grad_strength, 1e-4
    )
