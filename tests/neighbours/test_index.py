"""Every search algorithm, and the planner's choice among them, against float64 brute force."""

import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from knncli.core import csr
from knncli.core.points import MISSING, UNSEEN, Points
from knncli.core.ragged import spread_sample
from knncli.core.threads import limited_to
from knncli.metrics.exact import ExactDistance
from knncli.metrics.metric import Metric
from knncli.neighbours import multi_index, scan_plan
from knncli.neighbours.algorithm import Algorithm
from knncli.neighbours.candidates import CHECKED_QUERIES, Candidates, search_with_guesses
from knncli.neighbours.flat import sample_size
from knncli.neighbours.index import Index

POWERS = {
    "euclidean": 2,
    "manhattan": 1,
    "chebyshev": np.inf,
    "minkowski:1.5": 1.5,
    "minkowski:3": 3,
    "minkowski:5": 5,
}
SHAPES = {
    "noise": lambda rng, size: rng.normal(size=size),
    "lattice": lambda rng, size: rng.integers(0, 4, size).astype(float),
    "duplicates": lambda rng, size: rng.normal(size=(5, size[1]))[rng.integers(0, 5, size[0])],
    "far clusters": lambda rng, size: rng.normal(size=size) + 1e7 * rng.integers(0, 3, (size[0], 1)),
    "offset": lambda rng, size: rng.integers(0, 1000, size) + 1e9,
    "outliers": lambda rng, size: rng.normal(size=size) * np.where(rng.random((size[0], 1)) < 0.02, 1e30, 1),
    "tiny": lambda rng, size: rng.normal(size=size) * 1e-40,
    "uneven": lambda rng, size: rng.normal(size=size) * 10.0 ** rng.integers(-6, 6, size[1]),
    "low rank": lambda rng, size: rng.normal(size=(size[0], 2)) @ rng.normal(size=(2, size[1])),
}
SCANS = {
    "brute": Algorithm("brute"),
    "flat": Algorithm("flat"),
    "flat, projected": Algorithm("flat", projected=True),
    "flat, 8 bits": Algorithm("flat", "int8"),
    "flat, 16 bits": Algorithm("flat", "int16"),
    "ivf": Algorithm("ivf"),
    "ivf, centred": Algorithm("ivf", centred_cells=True),
    "ivf, projected": Algorithm("ivf", projected=True),
    "ivf, 16 bits": Algorithm("ivf", "int16"),
}
FOR_NUMBERS = SCANS | {"STR tree": Algorithm("str_tree"), "k-d tree": Algorithm("kd_tree")}
FOR_CATEGORIES = SCANS | {
    "flat, by code": Algorithm("flat", one_hot=False),
    "ivf, by code": Algorithm("ivf", one_hot=False),
    "multi-index": Algorithm("multi_index", one_hot=False),
    "multi-index, 16 bits": Algorithm("multi_index", "int16"),
    "auto": Algorithm(),
}
FLOAT64_ROUNDING = 1e-12  # float32 errs by 6e-8


def assert_exact(index, queries, k, expected):
    """expected: (queries, rows) distances. Rows may swap only with those that they tie with."""
    rows, distances = index.nearest(queries, k)
    nearest = np.sort(expected)[:, :k]
    # Rounding in the coordinates makes ties too, up to one part in 10⁷, and a tie reports its first distance.
    noise = 16 * np.finfo(float).eps * np.linalg.norm(np.nan_to_num(queries.numbers), axis=1)[:, None]
    allowed = np.maximum(FLOAT64_ROUNDING * nearest, np.minimum(noise, 1e-7 * nearest)) * 4
    assert (np.abs(distances - nearest) <= allowed).all()
    assert (np.abs(np.take_along_axis(expected, rows, 1) - nearest) <= allowed).all()
    assert (np.diff(np.sort(rows)) > 0).all()
    for positions, found in index.search(queries, k, lambda _, found: found):
        np.testing.assert_allclose(np.bincount(found.query, found.share(k) * found.count), k)
        inside = (expected[positions] <= nearest[positions, -1:]).sum(axis=1)
        assert (np.bincount(found.query, found.count) >= inside).all()  # no tied row is lost


@pytest.mark.parametrize("algorithm", FOR_NUMBERS)
@settings(max_examples=50)
@given(
    shape=st.sampled_from(list(SHAPES)),
    metric=st.sampled_from(list(POWERS)),
    rows=st.sampled_from([1, 2, 9, 60, 300, 1500]),
    columns=st.sampled_from([1, 2, 3, 5, 12, 40]),
    k=st.sampled_from([1, 2, 5, 17, 300]),
    seed=st.integers(0, 10_000),
)
def test_each_algorithm_finds_what_brute_force_finds(algorithm, shape, metric, rows, columns, k, seed):
    assume(algorithm != "STR tree" or not metric.startswith("minkowski"))
    data = SHAPES[shape](np.random.default_rng(seed), (rows + 25, columns))
    train, queries, k = data[:rows], data[-30:], min(k, rows)
    index = Index(Points.of(train), Metric(metric), algorithm=FOR_NUMBERS[algorithm])
    assert_exact(index, Points.of(queries), k, oracle.distances(train, queries, POWERS[metric]))


def test_float32_distances_would_fail_that_check():
    data = SHAPES["noise"](np.random.default_rng(0), (100, 5))
    rounded = oracle.distances(data, data).astype(np.float32).astype(float)
    with pytest.raises(AssertionError):
        assert_exact(Index(Points.of(data), Metric()), Points.of(data), 3, rounded)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("columns", [3, 30])
def test_whatever_the_planner_picks_for_a_large_job_is_exact(metric, shape, columns):
    data = SHAPES[shape](np.random.default_rng(1), (4040, columns))
    index = Index(Points.of(data[:4000]), Metric(metric))
    index.expected_queries = 1_000_000
    with limited_to(3):
        assert_exact(
            index, Points.of(data[-80:]), 7, oracle.distances(data[:4000], data[-80:], POWERS[metric])
        )


def test_the_planner_projects_a_wide_table_of_low_rank():
    rng = np.random.default_rng(2)
    data = rng.normal(size=(3050, 5)) @ rng.normal(size=(5, 120)) + rng.normal(0, 0.01, (3050, 120))
    index = Index(Points.of(data[:3000]), Metric())
    index.expected_queries = 100_000
    assert_exact(index, Points.of(data[3000:]), 5, oracle.distances(data[:3000], data[3000:]))
    assert index.algorithm.projected


def test_a_stream_of_single_queries_comes_to_use_an_index_and_gets_the_same_digits():
    data = SHAPES["noise"](np.random.default_rng(2), (60_100, 10))
    index, used = Index(Points.of(data[:60_000]), Metric()), []
    expected = Index(index.points, Metric(), algorithm="brute").nearest(Points.of(data[60_000:]), 3)
    for at, query in enumerate(data[60_000:]):
        rows, distances = index.nearest(Points.of(query[None]), 3)
        assert (rows == expected[0][at]).all() and (distances == expected[1][at]).all()
        used.append(index.algorithm.method)
    assert used[0] == "brute" != used[-1]


def test_a_sample_that_misleads_a_flat_scan_costs_no_neighbour():
    """Only the sampled rows are near the queries, so the guessed limit is too small."""
    data = np.random.default_rng(3).normal(size=(5000, 4))
    near = spread_sample(5000, sample_size(5000, 40))[:25]
    data[near] += 50
    queries = data[np.append(near, np.arange(4000, 4020))]
    index = Index(Points.of(data), Metric(), algorithm="flat")
    assert_exact(index, Points.of(queries), 40, oracle.distances(data, queries))


@pytest.mark.parametrize("algorithm", ["kd_tree", "auto"])
@pytest.mark.parametrize(("power", "size", "odd_cell"), [(10, 1, 9.97e36), (20, 1e-17, 0), (400, 1e100, 0)])
def test_high_powers_neither_overflow_nor_underflow(algorithm, power, size, odd_cell):
    data = np.random.default_rng(3).normal(size=(3020, 3))
    data[-1, 0] = odd_cell
    differences = np.abs(data[3000:, None] - data[:3000])
    largest = differences.max(axis=2, keepdims=True)
    expected = size * largest[:, :, 0] * ((differences / largest) ** power).sum(axis=2) ** (1 / power)
    index = Index(Points.of(data[:3000] * size), Metric(f"minkowski:{power}"), algorithm=algorithm)
    index.expected_queries = 1_000_000
    assert_exact(index, Points.of(data[3000:] * size), 5, expected)


def categories(numbers, levels, rows, seed):
    """The last 40 points are queries, some of them with levels that no row has."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows + 40, numbers)).round(seed % 2 * 6)
    codes = (rng.random((rows + 40, len(levels))) ** 2 * levels).astype(np.int32)
    codes[-10:, -1], codes[-15:-10, 0] = UNSEEN, levels[0]
    return Points(values, codes)


def one_hot_distances(points, weights, rows, power):
    parts = (
        [oracle.distances(points.numbers[:rows], points.numbers[rows:], power)] if points.numbers.size else []
    )
    for codes, weight in zip(points.codes.T, weights, strict=True):
        one_hots = np.vstack([np.eye(codes.max() + 1), np.zeros(codes.max() + 1)])  # the last is for UNSEEN
        between = cdist(one_hots[codes[rows:]], one_hots, "minkowski", p=power)
        parts.append(weight * between[:, codes[:rows]])
    return np.max(parts, axis=0) if power == np.inf else np.sum(np.power(parts, power), axis=0) ** (1 / power)


@pytest.mark.parametrize("algorithm", FOR_CATEGORIES)
@settings(max_examples=8)
@given(
    metric=st.sampled_from(list(POWERS)),
    numbers=st.sampled_from([0, 2]),
    levels=st.sampled_from([(2, 5), (3, 20, 9), (3, 300), (200, 300)]),
    weights=st.sampled_from([(1, 1, 1), (2, 1, 0.01), (1e-9, 1e-9, 1e-9), (1e9, 1, 1)]),
    k=st.sampled_from([1, 5, 60]),
    seed=st.integers(0, 100),
)
def test_categories_act_as_one_hot_columns(algorithm, metric, numbers, levels, weights, k, seed):
    points, weights = categories(numbers, levels, 700, seed), np.array(weights[: len(levels)], float)
    index = Index(points.take(slice(0, 700)), Metric(metric, weights), algorithm=FOR_CATEGORIES[algorithm])
    assert_exact(
        index, points.take(slice(700, None)), k, one_hot_distances(points, weights, 700, POWERS[metric])
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski:3"])
@pytest.mark.parametrize(
    ("numbers", "levels"), [(2, (40,)), (1, (12, 12, 12)), (0, (6,) * 8), (3, (30, 30, 2))]
)
def test_hashing_by_category_loses_no_neighbour_and_lists_none_twice(metric, numbers, levels):
    points, weights = categories(numbers, levels, 6300, 1), np.linspace(1, 0.8, len(levels))
    rows, queries = points.take(slice(0, 6000)), points.take(slice(6000, None))
    expected = one_hot_distances(points, weights, 6000, POWERS[metric])
    kernel = "gemm" if metric in ("euclidean", "minkowski:3") else "int16"
    index = Index(rows, Metric(metric, weights), algorithm=Algorithm("multi_index", kernel, one_hot=False))
    assert_exact(index, queries, 4, expected)
    radius = np.quantile(expected, 0.002) + 1e-6
    found = np.zeros(expected.shape, int)
    for part in index.matches(queries, radius=radius):
        np.add.at(found, (part.query, part.row), 1)
    np.testing.assert_array_equal(found, expected <= radius)


@pytest.mark.parametrize("algorithm", FOR_CATEGORIES)
def test_a_row_with_an_unseen_level_matches_a_query_with_one(algorithm):
    """Validation encodes every row with what one fold has seen."""
    rng = np.random.default_rng(0)
    points = Points(rng.normal(0, 0.3, (900, 2)), rng.integers(UNSEEN, 5, (900, 2), np.int32))
    rows, queries = points.take(slice(0, 800)), points.take(slice(800, None))
    squares = np.where(queries.codes == UNSEEN, 1, 2)[:, None] * (queries.codes[:, None] != rows.codes)
    expected = np.sqrt(oracle.distances(rows.numbers, queries.numbers) ** 2 + squares.sum(axis=2))
    index = Index(rows, Metric("euclidean", np.ones(2)), algorithm=FOR_CATEGORIES[algorithm])
    assert_exact(index, queries, 5, expected)


@pytest.mark.parametrize("groups", [1, 2, 3, 6])
def test_any_grouping_of_the_categories_gives_the_same_neighbours(groups, monkeypatch):
    levels, weights = (5, 7, 3, 9, 4, 6), np.array([1, 2, 1, 0.5, 1, 1])
    dealt = [
        multi_index.Group([*range(at, 6, groups)], np.array(levels[at::groups]), 11) for at in range(groups)
    ]
    monkeypatch.setattr(scan_plan, "cheapest_groups", lambda *_: (dealt, 0.0))
    points = categories(1, levels, 3100, 1)
    index = Index(
        points.take(slice(0, 3000)), Metric("euclidean", weights), algorithm=FOR_CATEGORIES["multi-index"]
    )
    assert_exact(index, points.take(slice(3000, None)), 7, one_hot_distances(points, weights, 3000, 2))


def test_the_planner_hashes_categories_that_neighbours_share():
    rng = np.random.default_rng(0)
    points = Points(rng.normal(size=(60_000, 2)), rng.integers(0, 40, (60_000, 2), np.int32))
    index = Index(points.take(slice(0, 50_000)), Metric("euclidean", np.ones(2)))
    distances = index.nearest(points.take(slice(50_000, None)), 5)[1]
    assert index.algorithm.method == "multi_index"
    expected = one_hot_distances(points.take(slice(0, 50_100)), np.ones(2), 50_000, 2)
    np.testing.assert_allclose(distances[:100], np.sort(expected)[:, :5], rtol=FLOAT64_ROUNDING)


def test_a_limit_guessed_from_bounds_that_were_out_of_order_costs_no_neighbour():
    """The bounds are exact for the queries that are checked, and loose for all the others."""
    rng = np.random.default_rng(3)
    rows, queries = (Points.of(rng.normal(size=(count, 4))) for count in (200, 600))
    scans = []

    def scan(asked, may_guess):
        scans.append(len(asked))
        looseness = rng.uniform(0.5, 1, (len(asked), len(rows)))
        looseness[spread_sample(len(asked), CHECKED_QUERIES)] = 1
        bounds = oracle.distances(rows.numbers, asked.numbers) * looseness * 0.999
        candidates = Candidates(ExactDistance(rows, Metric()), asked, 5, lambda limits: limits)
        candidates.seed(np.argsort(bounds)[:, :5], may_guess=may_guess)
        hits = bounds <= candidates.thresholds[:, None]
        candidates.offer(*np.nonzero(hits), bounds[hits])
        return candidates

    found = search_with_guesses(scan, queries, 5)
    assert 0 < scans[1] < scans[0]
    expected = np.argsort(oracle.distances(rows.numbers, queries.numbers))[:, :5]
    np.testing.assert_array_equal(found.point.reshape(-1, 5), expected)


@pytest.mark.parametrize("leave_out", [False, True])
@pytest.mark.parametrize("classes", [None, 3])
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_rows_that_share_no_level_are_counted_and_not_listed(metric, classes, leave_out):
    rng = np.random.default_rng(4)
    codes = rng.integers(0, [2, 150, 150], (3000, 3)).astype(np.int32)
    codes[1000:1100] = codes[:100]
    points, own = Points(np.empty((3000, 0)), codes), np.arange(200) if leave_out else None
    y = rng.normal(size=3000) if classes is None else rng.integers(0, classes, 3000)
    index, queries = (
        Index(points, Metric(metric, np.ones(3)), y if classes else None),
        points.take(slice(0, 200)),
    )
    mismatches = (codes[:200, None] != codes).sum(axis=2)
    expected = np.sqrt(2.0 * mismatches) if metric == "euclidean" else np.sign(mismatches) * 1.0
    if leave_out:
        expected[np.arange(200), np.arange(200)] = 9
    votes = np.array([oracle.shares(line, 90) for line in expected])
    for positions, found in index.search(queries, 90, lambda _, found: found, own):
        assert len(found.query) < 60 * len(positions)  # some 1,500 rows tie for each query
        means = index.groups.firsts(y)[found.point] if classes else index.row_values(y).means(found)
        totals = np.bincount(found.query, found.share(90) * found.count * means)
        np.testing.assert_allclose(totals, votes[positions] @ y, atol=1e-10)
    np.testing.assert_array_equal(
        index.nearest(queries, 90, own)[0], np.argsort(expected, kind="stable")[:, :90]
    )
    rows = np.concatenate([found.row for found in index.matches(queries, radius=2, own_rows=own)])
    order = np.argsort(expected, kind="stable")
    np.testing.assert_array_equal(rows, order[np.take_along_axis(expected, order, 1) <= 2])


@pytest.mark.parametrize("algorithm", ["brute", "flat", "flat, by code", "auto"])
@pytest.mark.parametrize("others", [0, 1])
def test_tfidf_vectors_act_as_dense_columns(algorithm, others):
    rng = np.random.default_rng(4)
    terms = np.minimum(rng.zipf(1.3, 36_000), 400) - 1
    counts = csr.from_entries(np.arange(36_000) % 6000, terms, np.log(2 + terms), (6000, 400))
    vectors, codes = csr.normalize_rows(counts), rng.integers(0, 5, (6000, others)).astype(np.int32)
    points = Points(rng.normal(0, 0.2, (6000, others)), codes, (vectors,))
    dense = np.hstack([points.numbers, 0.3 * np.eye(5)[codes].reshape(6000, -1), 2 * vectors.toarray()])
    metric = Metric("euclidean", np.full(others, 0.3), np.full(1, 2.0))
    index = Index(points.take(slice(0, 5970)), metric, algorithm=FOR_CATEGORIES[algorithm])
    expected = np.array([np.linalg.norm(dense[:5970] - query, axis=1) for query in dense[5970:]])
    assert_exact(index, points.take(slice(5970, 6000)), 4, expected)


@pytest.mark.parametrize("algorithm", ["brute", "flat, 8 bits", "flat, 16 bits", "boxes", "auto"])
@pytest.mark.parametrize("missing_share", [0, 0.05, 0.6])
@pytest.mark.parametrize(("columns", "levels"), [(3, [3, 200]), (11, []), (0, [3, 5, 9])])
def test_gower_skips_missing_values(missing_share, algorithm, columns, levels):
    rng = np.random.default_rng(5)
    numbers, codes = rng.random((4040, columns)), (rng.random((4040, len(levels))) * levels).astype(np.int32)
    numbers[rng.random(numbers.shape) < missing_share] = np.nan
    codes[rng.random(codes.shape) < missing_share] = MISSING
    values = np.hstack([numbers, np.where(codes == MISSING, np.nan, codes)])
    parts = np.minimum(np.abs(values[4000:, None] - values[:4000]), 1)
    expected = np.ma.masked_invalid(parts).mean(axis=2).filled(1)
    points, metric = (
        Points(numbers, codes),
        Metric("gower", np.ones(len(levels)), np.empty(0), np.ones(columns)),
    )
    index = Index(points.take(slice(0, 4000)), metric, algorithm=FOR_CATEGORIES.get(algorithm, algorithm))
    index.expected_queries = 100_000
    assert_exact(index, points.take(slice(4000, None)), 6, expected)


def test_a_row_is_left_out_by_identity_so_its_twin_still_counts():
    data = SHAPES["lattice"](np.random.default_rng(6), (400, 3))
    index, y = Index(Points.of(data), Metric()), np.random.default_rng(6).normal(size=400)
    expected = oracle.distances(data, data) + np.diag(np.full(400, np.inf))
    votes = np.array([oracle.shares(line, 9) for line in expected])
    for positions, found in index.search(Points.of(data), 9, lambda _, found: found, np.arange(400)):
        totals = np.bincount(found.query, found.share(9) * found.count * index.row_values(y).means(found))
        np.testing.assert_allclose(totals, votes[positions] @ y)


def test_a_list_puts_ties_in_file_order():
    data = SHAPES["lattice"](np.random.default_rng(7), (3000, 4))
    rows, _ = Index(Points.of(data), Metric()).nearest(Points.of(data[:200] + 0.5), 25)
    expected = np.argsort(oracle.distances(data, data[:200] + 0.5), kind="stable")
    np.testing.assert_array_equal(rows, expected[:, :25])


@pytest.mark.parametrize("algorithm", FOR_NUMBERS)
@settings(max_examples=15)
@given(
    shape=st.sampled_from(["noise", "lattice", "duplicates", "far clusters"]),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    columns=st.sampled_from([1, 3, 12]),
    radius=st.sampled_from([0, 1, 2, 1e9, np.inf]),
    k=st.sampled_from([None, 3, 1000]),
    leave_out=st.booleans(),
)
def test_a_radius_search_lists_what_brute_force_lists(
    algorithm, shape, metric, columns, radius, k, leave_out
):
    data = SHAPES[shape](np.random.default_rng(9), (400, columns))
    index = Index(Points.of(data), Metric(metric), algorithm=FOR_NUMBERS[algorithm])
    found = list(index.matches(Points.of(data[:40]), k, radius, np.arange(40) if leave_out else None))
    query, row = (np.concatenate([getattr(part, name) for part in found]) for name in ("query", "row"))
    for at, line in enumerate(oracle.distances(data, data[:40], POWERS[metric])):
        order = [row for row in np.argsort(line, kind="stable") if line[row] <= radius]
        expected = [row for row in order if not (leave_out and row == at)][:k]
        if shape == "far clusters":  # where rounding in the coordinates makes ties
            np.testing.assert_allclose(line[row[query == at]], line[expected], rtol=1e-7)
        else:
            assert row[query == at].tolist() == expected


def peak_bytes(work):
    tracemalloc.start()
    try:
        with limited_to(2):
            return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", ["duplicates", "far clusters", "lattice"])
def test_awkward_tables_need_little_memory(shape):
    data = SHAPES[shape](np.random.default_rng(8), (60_000, 8))
    (_, distances), peak = peak_bytes(
        lambda: Index(Points.of(data), Metric()).nearest(Points.of(data[:3000]), 10)
    )
    assert (distances[:, 0] == 0).all()
    assert peak < 150e6  # every pair would take 1,440 MB


@pytest.mark.parametrize("shape", ["noise", "duplicates"])
def test_a_radius_that_takes_in_the_whole_table_comes_in_order_and_in_little_memory(shape):
    data = SHAPES[shape](np.random.default_rng(8), (10_000, 5))
    matches = Index(Points.of(data), Metric()).matches(Points.of(data[:1500]), radius=100)
    parts, peak = peak_bytes(lambda: [(found.queries, len(found.row)) for found in matches])
    assert [at for queries, _ in parts for at in range(queries.start, queries.stop)] == list(range(1500))
    assert sum(rows for _, rows in parts) == 15_000_000
    assert peak < 200e6  # all the matches would take 360 MB


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_reopening_over_a_mapped_file_copies_nothing(tmp_path, metric):
    data = SHAPES["noise"](np.random.default_rng(9), (100_000, 30))
    data[::20] = data[0]
    built = Index(Points.of(data), Metric(metric))
    np.save(tmp_path / "points.npy", built.points.numbers)
    mapped, query = Points.of(np.load(tmp_path / "points.npy", mmap_mode="r")), Points.of(data[:1] + 0.1)
    found, peak = peak_bytes(lambda: Index(mapped, Metric(metric), groups=built.groups).nearest(query, 3))
    assert found[0].tolist() == [[0, 20, 40]]
    assert peak < data.nbytes / 4
