"""The ensemble's gradients on a batch. Its members are independent, so two threads can share a large one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.threads import job_count, single_blas_thread
from knncli.learn.design import Design
from knncli.learn.network import Ensemble, Objective, Parameters

THREADS_FROM = 30_000_000  # multiplications in the first layer; a shorter step does not repay a thread

# From each member's rows, (members, batch), and any dropout masks, to the gradient of its mean loss.
Gradients = Callable[[Ints, Sequence[Floats]], Parameters]


@contextmanager
def batch_gradients(
    ensemble: Ensemble, design: Design, objective: Objective, batch: int
) -> Iterator[Gradients]:
    """Each member's arithmetic is the same with a second thread and without, so --jobs changes no digit."""

    def of_members(rows: Ints, dropout: Sequence[Floats], part: slice = slice(None)) -> Parameters:
        members, x = ensemble.members(part), design.matrix.take(rows[part], axis=0)
        scores, first, second = members.forward(x, [mask[part] for mask in dropout])
        grad_scores = (objective.predict(scores) - objective.targets[rows[part]]) / rows.shape[1]
        return members.backward(x, first, second, grad_scores)

    if job_count() == 1 or batch * ensemble.parameters["first"].size < THREADS_FROM:
        yield of_members
        return
    from concurrent.futures import ThreadPoolExecutor

    half = len(ensemble.held_out) // 2

    def of_second_half(rows: Ints, dropout: Sequence[Floats]) -> Parameters:
        with single_blas_thread():
            return of_members(rows, dropout, slice(half, None))

    def of_both_halves(rows: Ints, dropout: Sequence[Floats]) -> Parameters:
        pending = pool.submit(of_second_half, rows, dropout)
        first, second = of_members(rows, dropout, slice(half)), pending.result()
        return {name: np.concatenate([first[name], second[name]]) for name in first}

    # One thread serves every step. Starting new ones, as `in_parallel` does, costs most of the gain.
    with ThreadPoolExecutor(1) as pool:
        yield of_both_halves
