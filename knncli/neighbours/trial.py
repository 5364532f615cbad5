"""Try a few queries on a sample of the points, to see which bounds would rule out how much."""

from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.ragged import spread_sample
from knncli.metrics.exact import ExactDistance
from knncli.metrics.lower_bound import LowerBoundEmbedding, Projection
from knncli.neighbours import costs
from knncli.neighbours.balls import Balls
from knncli.neighbours.costs import Job
from knncli.neighbours.integer_kernel import IntegerKernel
from knncli.neighbours.precision import Precision
from knncli.neighbours.quantizer import UNBOUNDED, CoarseQuantizer

QUERIES = 48
FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 512, 6144, 1 << 21
# With the left-out norm and the operand's two columns, these make widths that BLAS handles well.
COMPONENT_COUNTS = (6, 14, 22, 30, 46, 62, 94, 126, 190, 254, 382)
NARROWEST_PROJECTED = 40  # number columns
WORTHWHILE = 0.75  # a projection must bring the cost down to this share, since the estimate is rough
BLUR_NOTICED, BLURRED_QUERIES = 0.2, 0.03  # float32 error as a share of a squared radius; share of queries
RADIUS_GROWTH = 1.15  # from a cell's radius in the sample to that in the whole table


@frozen
class Trial:
    job: Job
    total: int  # points in the whole table
    sample: ExactDistance
    queries: Points
    embedding: LowerBoundEmbedding
    rows: Floats  # (sample, width): the embedding's dense coordinates
    asked: Floats  # (queries, width): likewise
    limits: Floats  # (queries,): roughly the k-th distance in the whole table

    @staticmethod
    def run(exact: ExactDistance, embedding: LowerBoundEmbedding, job: Job) -> "Trial":
        points = exact.points
        size = min(max(2 * FEWEST_ROWS, len(points) // 8), MOST_VALUES // points.values_per_row, MOST_ROWS)
        sample = replace(exact, points=points.take(spread_sample(len(points), max(size, FEWEST_ROWS))))
        queries = job.queries.take(spread_sample(len(job.queries), QUERIES))
        if len(queries) < QUERIES // 4 and len(points) > 2 * len(sample.points):  # a stream: rows stand in
            queries = points.take(spread_sample(len(points) - 1, QUERIES - 1) + 1)
        rows, asked = embedding.dense(sample.points), embedding.dense(queries)
        if job.missing:
            scores = sample.all_distances(queries)
        else:
            centred = rows - rows[0]
            scores = np.einsum("ij,ij->i", centred, centred) - 2 * (asked - rows[0]) @ centred.T
        limits = _kth_distances(sample, queries, scores, job.k * len(rows) / len(points))
        return Trial(job, len(points), sample, queries, embedding, rows, asked, limits)

    def with_embedding(self, embedding: LowerBoundEmbedding) -> "Trial":
        rows, asked = embedding.dense(self.sample.points), embedding.dense(self.queries)
        return replace(self, embedding=embedding, rows=rows, asked=asked)

    @property
    def radii(self) -> Floats:
        return self.embedding.radii(self.limits, self.queries, self.asked)

    def projected(self, components: int | None = None) -> "Trial":
        """On that many principal components, or on the number that is quickest, which may be none."""
        width, pairs = self.rows.shape[1], self.job.expected * self.total
        too_dear = costs.principal_components(*self.rows.shape) > 0.1 * pairs * costs.gemm_pair(width)
        # Axes that blur the levels of a category bring far rows near, which spoils each query's first limit.
        numbers = self.sample.points.numbers.shape[1]
        if components is None and (numbers < NARROWEST_PROJECTED or too_dear):
            return self
        centre = self.rows.mean(axis=0)
        if not np.abs(centred := self.rows - centre).max(initial=0) < 1e100:  # its squares would overflow
            return self
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        components = components or self._quickest_components(centred @ axes, (self.asked - centre) @ axes)
        if not components:
            return self
        projection = Projection(centre, np.ascontiguousarray(axes[:, :components]))
        return self.with_embedding(replace(self.embedding, projection=projection))

    def _quickest_components(self, rows: Floats, asked: Floats) -> int:
        """Trade a narrower product for more rows to measure. Both arrays are on the principal axes."""
        width, measuring = rows.shape[1], costs.OFFER * 2 + costs.exact_pair(self.sample.points)
        row_norms, asked_norms = np.einsum("ij,ij->i", rows, rows), np.einsum("ij,ij->i", asked, asked)
        squared_radii = (self.radii + 1e-5 * np.sqrt(asked_norms)) ** 2
        # A pair passes if its dot product, with that of the left-out norms, reaches this.
        needed = (row_norms + (asked_norms - squared_radii)[:, None]) / 2
        pair_costs, done = {}, 0
        for kept in [count for count in COMPONENT_COUNTS if count < 0.75 * width] + [width]:
            needed -= asked[:, done:kept] @ rows[:, done:kept].T
            row_norms -= np.einsum("ij,ij->i", rows[:, done:kept], rows[:, done:kept])
            asked_norms -= np.einsum("ij,ij->i", asked[:, done:kept], asked[:, done:kept])
            left_out = np.outer(np.sqrt(np.abs(asked_norms)), np.sqrt(np.abs(row_norms)))
            passing = np.count_nonzero(left_out >= needed) / needed.size
            projecting = costs.projecting(width, kept) * (1 / self.job.expected + 1 / self.total)
            pair_costs[kept], done = (
                costs.gemm_pair(kept) + passing * measuring + projecting * (kept < width),
                kept,
            )
        best = min(pair_costs, key=pair_costs.__getitem__)
        return best if pair_costs[best] < WORTHWHILE * pair_costs[width] else 0

    def is_blurred(self, precision: Precision) -> bool:
        """Whether queries lie so far from the origin that float32 cannot tell their neighbours apart."""
        errors = precision.error * ((self.asked - precision.origin) ** 2).sum(axis=1)
        return bool(np.mean(errors > BLUR_NOTICED * self.radii**2) > BLURRED_QUERIES)

    def probed_share(self, quantizer: CoarseQuantizer) -> float:
        """The share of all pairs that IVF would still have to bound."""
        cell_of, radii = quantizer.cover(self.rows)
        radii = np.minimum(radii * np.float32(RADIUS_GROWTH), UNBOUNDED)
        probed = quantizer.lower_bounds(self.asked, radii)[0] <= quantizer.scaled(self.radii)
        if not self.embedding.projection and (balls := Balls.fit(self.sample, quantizer.centres, cell_of)):
            probed &= (
                replace(balls, radii=balls.radii * RADIUS_GROWTH).lower_bounds(self.queries) <= self.limits
            )
        return float(np.bincount(cell_of, minlength=len(radii)) @ probed.mean(axis=1)) / len(cell_of)

    def passing_share(self, kernel: IntegerKernel) -> float:
        """The share of all pairs that the kernel would offer."""
        points = self.sample.points
        tile = kernel.tile(np.arange(len(points)), points)
        return kernel.scanner(self.queries, self.asked).passing_share(tile, self.limits)


def _kth_distances(sample: ExactDistance, queries: Points, scores: Floats, rank: float) -> Floats:
    """Each query's distance at `rank` in the sample, which may be a fraction: (queries,).

    scores: (queries, sample), which put the rows roughly in order.
    """
    wanted = min(len(sample.points), int(rank) + 12)
    nearest = np.argpartition(scores, wanted - 1)[:, :wanted]
    distances = sample.distances(queries, np.repeat(np.arange(len(queries)), wanted), nearest.ravel())
    distances = np.sort(distances.reshape(nearest.shape))
    if rank >= 2 or wanted < 8:
        return distances[:, min(int(rank), wanted - 1)]
    # Distance grows as a power of rank, so the sample's ranks 2 and 8 extrapolate to a rank below them.
    second, eighth = distances[:, 1], distances[:, 7]
    growth = np.sort(np.divide(eighth, second, out=np.ones(len(queries)), where=second > 0))[
        len(queries) // 2
    ]
    return second * growth ** (np.log(rank / 2) / np.log(4))


def points_within(exact: ExactDistance, queries: Points, radius: float) -> int:
    """Roughly how many points a query has within the radius, and at least 1."""
    asked, rows = spread_sample(len(queries), QUERIES), spread_sample(len(exact.points), FEWEST_ROWS)
    distances = exact.distances(queries, np.repeat(asked, len(rows)), np.tile(rows, len(asked)))
    return max(1, int(np.mean(distances <= radius) * len(exact.points)))
