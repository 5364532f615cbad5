"""Train the ensemble by AdamW, with dropout, a moving average of the weights and early stopping.

Each member holds out a different fold. Those rows decide when to stop, tune the gates, and later train
the metric. A gate is tuned on them because only there does an overfitted feature show up as a loss.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.learn.adam import Adam
from knncli.learn.budget import FEWEST_STEPS, Budget
from knncli.learn.design import Design
from knncli.learn.gradients import batch_gradients
from knncli.learn.network import Ensemble, Objective, initial_parameters

HIDDEN = ("first", "second")
RATE, RATE_DECAY = 0.012, 0.37  # the rate of the shortest run, and the power by which longer ones lower it
WARM_UP = 10  # steps
WEIGHT_DECAY = 0.05
PILOT_STEPS, PILOTED_FROM = 100, 300  # a shorter run than the second is not worth a pilot
TUNING_RATE, TUNED_EVERY = 0.1, 3  # for the logarithms of the gates; in steps
ENOUGH_TO_TUNE = 1000  # held-out rows; with fewer the gates move more slowly, or they would overfit those
CLASS_DROPOUT, NUMBER_DROPOUT = 0.15, 0.05  # classes are noisier targets
AVERAGED_STEPS = 33  # the span of the moving average of the weights
PATIENCE = 0.5  # training stops after this share more steps than the best took, and at least three checks


def train_ensemble(
    design: Design, objective: Objective, budget: Budget, random: np.random.Generator
) -> Ensemble:
    """The moving average of the weights, at the step where its loss on the held-out rows was least."""
    folds = design.sample.folds
    held_out = [np.flatnonzero(folds == member % (folds.max() + 1)) for member in range(budget.members)]
    current = _start(design, objective, held_out, budget, random)
    average = best = current.copy()
    least, best_step = np.inf, 0
    check_every = int(np.clip(budget.steps / 10, 10, 25))
    for step in _descend(current, design, objective, budget, random):
        share = max(1 / AVERAGED_STEPS, 4 / (step + 3))  # the first steps are soon forgotten
        for name, value in average.parameters.items():
            value += share * (current.parameters[name] - value)
        if step % check_every == 0:
            if (loss := _held_out_loss(average, design, objective)) < least:
                least, best_step, best = loss, step, average.copy()
            elif step - best_step >= max(3 * check_every, PATIENCE * best_step):
                break
    return best


def _start(
    design: Design,
    objective: Objective,
    held_out: Sequence[Ints],
    budget: Budget,
    random: np.random.Generator,
) -> Ensemble:
    """Random weights. Given time, a pilot run sets the gates, so that noise is never memorised."""

    def fresh() -> Ensemble:
        parameters = initial_parameters(design, objective, held_out, budget.width, random)
        return Ensemble(parameters, design.blocks, held_out)

    pilot = fresh()
    if budget.steps < PILOTED_FROM:
        return pilot
    for step in _descend(pilot, design, objective, budget, random):
        if step == PILOT_STEPS:
            break
    ensemble, gates = fresh(), np.abs(pilot.parameters["gates"])
    ensemble.parameters["gates"] = gates / max(1.0, float(np.sqrt(np.square(gates).mean())))
    return ensemble


def _descend(
    ensemble: Ensemble, design: Design, objective: Objective, budget: Budget, random: np.random.Generator
) -> Iterator[int]:
    """Take steps on the ensemble's parameters, and yield the count after each."""
    parameters, batch = ensemble.parameters, min(budget.batch, len(design.matrix))
    optimisers = {name: Adam(value.shape, shared=name in HIDDEN) for name, value in parameters.items()}
    tuner = Adam(parameters["gates"].shape[1:])
    share = CLASS_DROPOUT if design.sample.class_count else NUMBER_DROPOUT
    dropout = _dropout((budget.members, batch, budget.width), share, random)
    all_rows = np.arange(len(design.matrix))
    training = [_batches(np.delete(all_rows, own), batch, random) for own in ensemble.held_out]
    tuning_batch = min(batch, max(map(len, ensemble.held_out)))
    tuning = [_batches(own, tuning_batch, random) for own in ensemble.held_out]
    tuning_rate = TUNING_RATE * min(1, sum(map(len, ensemble.held_out)) / ENOUGH_TO_TUNE) ** 0.5
    top_rate = RATE * (FEWEST_STEPS / budget.steps) ** RATE_DECAY
    with batch_gradients(ensemble, design, objective, batch) as gradients:
        for step in range(1, budget.steps + 1):
            rate = top_rate * min(1, step / WARM_UP)
            rows = np.array([next(own) for own in training])
            for name, gradient in gradients(rows, (dropout(), dropout())).items():
                if not name.endswith("bias"):
                    parameters[name] *= 1 - rate * WEIGHT_DECAY
                parameters[name] += optimisers[name].update(gradient, rate)
            if step % TUNED_EVERY == 0:
                rows = np.array([next(own) for own in tuning])
                grad_log_gates = (gradients(rows, ())["gates"] * parameters["gates"]).mean(axis=0)
                parameters["gates"] *= np.exp(tuner.update(grad_log_gates, tuning_rate))
            yield step


def _batches(rows: Ints, size: int, random: np.random.Generator) -> Iterator[Ints]:
    """Endless batches (size,) that go through the rows in shuffled epochs."""
    waiting = rows[:0]
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, random.permutation(rows)])
        yield waiting[:size]
        waiting = waiting[size:]


def _dropout(shape: tuple[int, ...], share: float, random: np.random.Generator) -> Callable[[], Floats]:
    """A source of masks. Each is a random window on one long mask: fresh ones would double a step's cost."""
    size = int(np.prod(shape))
    mask = (random.random(2 * size, np.float32) > share) / np.float32(1 - share)

    def window() -> Floats:
        start = random.integers(size)
        return mask[start : start + size].reshape(shape)

    return window


def _held_out_loss(ensemble: Ensemble, design: Design, objective: Objective) -> float:
    return sum(
        objective.total_loss(ensemble.member_scores(number, design.matrix[rows]), rows)
        for number, rows in enumerate(ensemble.held_out)
    )
