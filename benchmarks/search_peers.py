"""Each exact peer as a function from rows and queries to neighbours, on every core. Building counts."""

import numpy as np

TREE_COLUMNS = 32  # past this, trees take minutes


def scikit_learn(rows, queries, k, metric="euclidean"):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, metric=metric, n_jobs=-1).fit(rows).kneighbors(queries)


def intelex(rows, queries, k, algorithm="brute"):
    from sklearnex.neighbors import NearestNeighbors

    model = NearestNeighbors(n_neighbors=k, algorithm=algorithm, n_jobs=-1)
    return model.fit(rows.astype(np.float32)).kneighbors(queries.astype(np.float32))


def intelex_tree(rows, queries, k):
    return intelex(rows, queries, k, "kd_tree")


def faiss_flat(rows, queries, k, metric="L2"):
    import faiss

    index = faiss.IndexFlat(rows.shape[1], getattr(faiss, f"METRIC_{metric}"))
    index.add(np.ascontiguousarray(rows, np.float32))
    return index.search(np.ascontiguousarray(queries, np.float32), k)


def scipy_tree(rows, queries, k):
    from scipy.spatial import cKDTree

    return cKDTree(rows).query(queries, k, workers=-1)


def pykdtree(rows, queries, k):
    from pykdtree.kdtree import KDTree

    return KDTree(np.ascontiguousarray(rows)).query(np.ascontiguousarray(queries), k)


PEERS = {
    "scikit-learn": scikit_learn,
    "intelex": intelex,
    "FAISS": faiss_flat,
    "intelex tree": intelex_tree,
    "cKDTree": scipy_tree,
    "pykdtree": pykdtree,
}


def contending(rows, columns):
    """The peers that stand a chance on a table of this shape."""
    if columns <= 4 and rows > 500_000:
        return ["scikit-learn", "intelex tree", "cKDTree", "pykdtree"]
    return list(PEERS)[: None if columns < TREE_COLUMNS else 3]
