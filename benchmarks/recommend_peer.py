"""What someone would write with pandas and implicit: MOVIES RATINGS title|user VALUE LEAST_RATING."""

import sys

import numpy as np
import pandas as pd
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix


def main(movies_path: str, ratings_path: str, kind: str, value: str, least: str) -> None:
    movies = pd.read_csv(movies_path)
    types = {"userId": np.int32, "movieId": np.int32, "rating": np.float32}
    ratings = pd.read_csv(ratings_path, usecols=list(types), dtype=types)
    liked = ratings[ratings.rating >= float(least)]
    matrix = csr_matrix((liked.rating.to_numpy(float), (liked.userId, liked.movieId)))
    model = CosineRecommender()
    model.fit(matrix, show_progress=False)
    if kind == "user":
        found, _ = model.recommend(int(value), matrix[int(value)], N=5)
    else:
        found, _ = model.similar_items(int(movies.movieId[movies.title == value].iloc[0]), N=6)
    print(movies.set_index("movieId").title[found].to_csv())


if __name__ == "__main__":
    main(*sys.argv[1:])
