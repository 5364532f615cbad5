"""Plan a scan: flat or by cells, with which kernel, and over which coordinates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.core.ragged import spread_sample
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import LowerBoundEmbedding
from knncli.neighbours import costs
from knncli.neighbours.algorithm import Algorithm, Plan, Searcher
from knncli.neighbours.boxes import Boxes, BoxSearch
from knncli.neighbours.costs import Job
from knncli.neighbours.flat import FlatSearch
from knncli.neighbours.gemm_kernel import GemmKernel
from knncli.neighbours.integer_kernel import IntegerKernel
from knncli.neighbours.ivf import IVFSearch
from knncli.neighbours.kernel import Kernel
from knncli.neighbours.mismatches import Mismatches
from knncli.neighbours.multi_index import MultiIndexSearch, cheapest_groups
from knncli.neighbours.precision import PRECISION_ROWS, Precision
from knncli.neighbours.quantizer import CoarseQuantizer
from knncli.neighbours.sparse_kernel import SparseKernel
from knncli.neighbours.trial import Trial

GEMM_POWERS = (1.6, 4.0)  # between these, Euclidean distance is a tight enough bound
WORTH_A_TRIAL = 1e7  # nanoseconds of scanning
WORTH_HASHING = 1e8  # likewise
FEWEST_QUERIES_FOR_CELLS = 200  # assigning the points to cells costs about as much as scanning for so many
CELLS_SQUARED_A_QUERY = 8  # see `_cell_count`
MOST_CELLS = 2000  # each query is compared with every centre
SMALLEST_CELL = 700  # rows. Smaller cells cost more in calls than they save
SMALLEST_CELL_FOR_ONE_QUERY = 3200
SAMPLE_ROWS_A_CELL = 8  # the fewest that k-means can place a centre by
MOST_PROBED = 0.55  # of the pairs. Beyond it, a flat scan's larger products win
MOST_PROBED_INTEGERS = 0.4  # the integer kernel loses more on short tiles
MOST_BOX_COLUMNS = 16  # in more, a box is near every query
GEMM_TILE_ROWS = 512  # a block's product with it stays in cache
CELL_TILE_ROWS = 2048  # few queries meet a cell, so it is best as one tile
LONG_TILE_ROWS = 4608  # NumPy copies a broadcast operand if its rows are under 4,096 long
SPARSE_TILE_ROWS = 4096  # a call to SciPy costs too much to be made for fewer
LONGEST_TILE_ROWS = 1 << 14  # with more, packing a tile leaves the cache
FEW_LEVELS = 3  # a category with no more is always cheaper as one-hot columns


@frozen
class _Scan:
    """A flat or IVF scan, decided on but not yet built."""

    algorithm: Algorithm
    embedding: LowerBoundEmbedding
    precision: Precision
    quantizer: CoarseQuantizer | None = None
    pair_cost: float = 0.0  # averaged over all pairs, skipped or not

    def build(self, exact: ExactDistance, job: Job) -> Plan:
        kernel = self.kernel(exact, job)
        if self.algorithm.method == "ivf" and self.quantizer is not None:
            return Plan(self.algorithm, IVFSearch.build(exact, self.embedding, kernel, self.quantizer))
        return Plan(self.algorithm, FlatSearch.build(exact, self.embedding, kernel, job.k))

    def kernel(self, exact: ExactDistance, job: Job) -> Kernel:
        if self.algorithm.kernel != "gemm":
            return _integer_kernel(exact, job, self.algorithm)
        mismatches = None
        if categories := self.embedding.left_out:
            # A step far below the coordinates' size would make the scores overflow.
            mismatches = Mismatches.fit(exact, categories, 2, least_unit=1e-3 / self.precision.scale)
        if self.embedding.has_sparse_part:
            return SparseKernel(self.embedding, self.precision, mismatches, _tile_rows(job, SPARSE_TILE_ROWS))
        rows = CELL_TILE_ROWS if self.algorithm.method == "ivf" else GEMM_TILE_ROWS
        rows = _tile_rows(job, rows if mismatches is None else LONG_TILE_ROWS)
        return GemmKernel(self.embedding, self.precision, mismatches, self.algorithm.centred_cells, rows)


def cheapest(exact: ExactDistance, job: Job) -> Plan:
    """Categories may be one-hot columns, by which cells can be skipped, or codes, which are narrower."""
    points, kernel = exact.points, "int16" if needs_integers(exact) else "gemm"
    embeddings = [_embedding(exact, job, one_hot=True)]
    if kernel == "gemm" and points.level_counts().max(initial=0) > FEW_LEVELS:
        embeddings.append(_embedding(exact, job, one_hot=False))
    options = [_flat(exact, kernel, embedding) for embedding in embeddings]
    flat_cost = costs.scan(points, job, min(option.pair_cost for option in options))
    is_dense = not embeddings[0].has_sparse_part
    hashed, hashed_cost = None, np.inf
    can_hash = is_dense and points.codes.shape[1] and len(job.queries) >= FEWEST_QUERIES_FOR_CELLS
    if can_hash and flat_cost > WORTH_HASHING:
        hashed, hashed_cost = _hashed(exact, job, kernel)
        if hashed_cost < min(flat_cost, costs.ivf_at_best(points, job, len(options[0].precision.origin))):
            return hashed()
    if flat_cost > WORTH_A_TRIAL and is_dense and job.scans >= FEWEST_QUERIES_FOR_CELLS:
        trial = Trial.run(exact, embeddings[0], job)
        trials = [trial, *map(trial.with_embedding, embeddings[1:])]
        options = [_after_trial(exact, *both) for both in zip(options, trials, strict=True)]
    best = min(options, key=lambda option: option.pair_cost)
    if hashed is not None and hashed_cost < costs.scan(points, job, best.pair_cost):
        return hashed()
    return best.build(exact, job)


def _hashed(exact: ExactDistance, job: Job, kernel: str) -> tuple[Callable[[], Plan], float]:
    """A way to build multi-index hashing over a flat scan, and what the job would then cost."""
    scan = _flat(exact, kernel, _embedding(exact, job, one_hot=False))
    flat = FlatSearch.build(exact, scan.embedding, scan.kernel(exact, job), job.k)
    groups, cost = cheapest_groups(flat, job, scan.pair_cost)
    algorithm = replace(scan.algorithm, method="multi_index")
    return lambda: Plan(algorithm, MultiIndexSearch.build(flat, groups)), cost


def with_missing_values(exact: ExactDistance, job: Job) -> Plan:
    """Only the integer kernel can leave out a pair's missing columns, and only boxes can skip rows then."""
    points, embedding = exact.points, _embedding(exact, job, one_hot=False)
    algorithm = Algorithm("flat", "int16")
    if costs.scan(points, job, costs.integer_pair(points, 16)) > 10 * WORTH_A_TRIAL:
        trial = Trial.run(exact, embedding, job)
        algorithm = Algorithm("flat", _cheapest_integers(exact, trial)[0])
        if points.width <= MOST_BOX_COLUMNS:
            boxes = Boxes.fit(exact)
            probed = boxes.lower_bounds(trial.queries, exact.metric.column_weights.sum()) <= trial.limits
            if np.average(probed.mean(axis=1), weights=list(map(len, boxes.leaves))) < MOST_PROBED_INTEGERS:
                search = BoxSearch.build(exact, _integer_kernel(exact, job, algorithm), boxes)
                return Plan(replace(algorithm, method="boxes"), search)
    return Plan(algorithm, FlatSearch.build(exact, embedding, _integer_kernel(exact, job, algorithm), job.k))


def as_told(exact: ExactDistance, job: Job, wanted: Algorithm) -> Searcher:
    if wanted.method == "boxes":
        return BoxSearch.build(exact, _integer_kernel(exact, job, wanted), Boxes.fit(exact))
    if wanted.method == "multi_index":
        build, _ = _hashed(exact, job, wanted.kernel)
        return build().searcher
    if job.missing:
        embedding = _embedding(exact, job, one_hot=False)
        return FlatSearch.build(exact, embedding, _integer_kernel(exact, job, wanted), job.k)
    trial = Trial.run(exact, _embedding(exact, job, wanted.one_hot), job)
    if wanted.projected:
        trial = trial.projected(trial.rows.shape[1] // 2)
    precision = _precision(exact, trial.embedding, trial.rows)
    quantizer = CoarseQuantizer.fit(trial.rows, int(np.sqrt(len(trial.rows))), precision)
    return _Scan(wanted, trial.embedding, precision, quantizer).build(exact, job).searcher


def needs_integers(exact: ExactDistance) -> bool:
    """Whether the integer kernel suits the metric. It ignores text, so that must be a small part."""
    points, (low, high) = exact.points, GEMM_POWERS
    plain_columns = points.width - len(points.tfidf)
    return not low < exact.metric.power <= high and plain_columns > 2 * len(points.tfidf)


def _flat(exact: ExactDistance, kernel: str, embedding: LowerBoundEmbedding) -> _Scan:
    points, categories = exact.points, embedding.left_out
    sample = embedding.dense(points.take(spread_sample(len(points), PRECISION_ROWS)))
    if categories and points.width == points.codes.shape[1]:  # there is nothing for a product to do
        kernel = "int8"
    pair_cost = costs.gemm_pair(sample.shape[1], len(categories))
    if kernel != "gemm":
        pair_cost = costs.integer_pair(points, 16)
    algorithm = Algorithm("flat", kernel, one_hot=not categories)
    return _Scan(algorithm, embedding, _precision(exact, embedding, sample), None, pair_cost)


def _after_trial(exact: ExactDistance, flat: _Scan, trial: Trial) -> _Scan:
    """The flat scan, improved by 8 bits or a projection, and by cells, where the trial favours them."""
    if flat.algorithm.kernel == "int16":
        kernel, pair_cost = _cheapest_integers(exact, trial)
        flat = replace(flat, algorithm=replace(flat.algorithm, kernel=kernel), pair_cost=pair_cost)
    elif flat.algorithm.kernel == "gemm" and (projected := trial.projected()) is not trial:
        trial, flat = projected, _flat(exact, "gemm", projected.embedding)
        flat = replace(flat, algorithm=replace(flat.algorithm, projected=True))
    cells = _cell_count(trial)
    if cells < 2 or not trial.rows.shape[1]:
        return flat
    quantizer = CoarseQuantizer.fit(trial.rows, cells, flat.precision)
    blurred = flat.algorithm.kernel == "gemm" and trial.is_blurred(flat.precision)
    break_even = MOST_PROBED if flat.algorithm.kernel == "gemm" else MOST_PROBED_INTEGERS
    relative_cost = trial.probed_share(quantizer) / break_even
    # A loose bound gains from the early, tight limits that nearby cells give, even if none is skipped.
    if relative_cost > 1 and not blurred and not flat.algorithm.projected:
        return flat
    algorithm = replace(flat.algorithm, method="ivf", centred_cells=blurred)
    pair_cost = flat.pair_cost * min(relative_cost, 1)
    return replace(flat, algorithm=algorithm, quantizer=quantizer, pair_cost=pair_cost)


def _cheapest_integers(exact: ExactDistance, trial: Trial) -> tuple[str, float]:
    """A kernel and its cost for a pair. 8 bits are twice as quick as 16, but let more rows through."""
    if exact.points.codes.shape[1]:
        return "int16", costs.integer_pair(exact.points, 16)
    offer_cost = costs.OFFER + costs.exact_pair(exact.points)
    pair_costs = {
        bits: costs.integer_pair(exact.points, bits)
        + trial.passing_share(IntegerKernel.fit(exact, trial.job.queries, bits, LONG_TILE_ROWS)) * offer_cost
        for bits in (8, 16)
    }
    bits = min(pair_costs, key=pair_costs.__getitem__)
    return f"int{bits}", pair_costs[bits]


def _cell_count(trial: Trial) -> int:
    """Assigning points costs points x cells, and scanning about queries x points / cells, hence the root."""
    job = trial.job
    smallest_cell = max(SMALLEST_CELL, job.k, SMALLEST_CELL_FOR_ONE_QUERY // len(job.queries))
    most = min(trial.total / smallest_cell, len(trial.rows) / SAMPLE_ROWS_A_CELL, MOST_CELLS)
    return int(min(np.sqrt(CELLS_SQUARED_A_QUERY * job.scans), most))


def _tile_rows(job: Job, usual: int) -> int:
    """With few queries at a time, only a long tile pays for the calls that it takes."""
    return min(max(usual, GEMM_TILE_ROWS * 256 // len(job.queries)), LONGEST_TILE_ROWS)


def _integer_kernel(exact: ExactDistance, job: Job, algorithm: Algorithm) -> IntegerKernel:
    bits = 8 if algorithm.kernel == "int8" else 16
    return IntegerKernel.fit(exact, job.queries, bits, _tile_rows(job, LONG_TILE_ROWS))


def _embedding(exact: ExactDistance, job: Job, one_hot: bool) -> LowerBoundEmbedding:
    categories = np.flatnonzero(one_hot | (exact.points.level_counts() <= FEW_LEVELS))
    return LowerBoundEmbedding.fit(exact, categories.tolist(), job.queries)


def _precision(exact: ExactDistance, embedding: LowerBoundEmbedding, sample: Floats) -> Precision:
    """sample: dense coordinates, (rows, width). Sparse terms and mismatches add to the scores too."""
    size, terms = float(exact.mismatches[embedding.left_out].max(initial=0)), 2
    if embedding.has_sparse_part:
        size = max(size, float(exact.tfidf_scales.max()))
        terms += sum(int(csr.row_lengths(matrix).max()) for matrix in exact.points.tfidf)
    return Precision.fit(sample, size, terms)
