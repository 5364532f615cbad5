"""Learn an encoder from a dataset's rows, and from nothing else.

1. `sample` and `design` turn the rows into a matrix of inputs.
2. `descent` trains the MLPs of `network` on it. Their scores become a few axes, and the trend.
   For a number they are blended with an `additive` model, which also decides on `extrapolation`.
3. `nca` weighs the features and the scores so that a vote of neighbours predicts held-out rows.
"""

from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats
from knncli.core.threads import single_blas_thread
from knncli.encode.dataset import Dataset
from knncli.encode.dense import Dense
from knncli.encode.embedding import IDENTITY, NO_TREND, SOFTMAX, Embedding
from knncli.encode.encoder import Encoder
from knncli.learn.additive import blended, fit_additive
from knncli.learn.budget import Budget
from knncli.learn.descent import train_ensemble
from knncli.learn.design import Design
from knncli.learn.extrapolation import outer_slopes
from knncli.learn.nca import LearnedMetric, learn_metric
from knncli.learn.network import Ensemble, Objective
from knncli.learn.sample import Sample, standardised
from knncli.metrics.metric import Metric

FEWEST_ROWS = 8
NEGLIGIBLE = 0.03  # the vote falls off over a distance of 1, and a feature with less spread is dropped
MOST_TREND_VALUES = 20_000_000  # rows times classes; a larger trend would take too much memory


def learn_encoder(data: Dataset, metric: str, seed: int, effort: str | None = None) -> Encoder:
    """Standard scaling, where there is nothing to learn from the rows. `data.rows` is in content order."""
    random, sample = np.random.default_rng(seed), Sample.of(data)
    with single_blas_thread():
        is_learnable = len(sample.rows) >= FEWEST_ROWS and sample.y.min() < sample.y.max()
        design = Design.of(sample, random) if is_learnable else None
        if design is None:
            return Encoder.fit(data.schema, data.values, data.rows, "standard", metric)
        additive = None if data.class_count else fit_additive(design)
        link = _class_link(sample) if additive is None else additive.link
        budget, objective = Budget.of(len(sample.rows), effort), Objective.of(sample, link)
        ensemble = train_ensemble(design, objective, budget, random)
        slopes: Floats = np.zeros(2 * design.signal_count)
        if additive is not None:
            ensemble, slopes = blended(ensemble, additive, design, objective), outer_slopes(design, additive)
        learned = learn_metric(design, ensemble, objective, budget, random)
        emphasis = data.weights[design.source_features]
        spreads = learned.source_spreads * emphasis
        kept = spreads > NEGLIGIBLE * min(learned.source_spreads.max(), 1)
        embedding = _embedding(design, ensemble, learned, kept, link, slopes)
    plain = _plain_encoder(design, learned.source_weights * emphasis, kept, metric)
    return replace(plain, embedding=embedding)


def _class_link(sample: Sample) -> str:
    has_every_class = sample.class_count == sample.data.class_count
    fits = len(sample.data.rows) * sample.class_count <= MOST_TREND_VALUES
    return SOFTMAX if has_every_class and fits else NO_TREND


def _plain_encoder(design: Design, weights: Floats, kept: Bools, metric: str) -> Encoder:
    """Compares the kept categories, texts and vectors as usual, with learned weights. Both are (sources,)."""
    data, lookups = design.sample.data, design.signal_count + np.flatnonzero(kept[design.signal_count :])
    features = design.source_features[lookups].tolist()
    if not features:
        return Encoder(Metric(metric))
    schema = replace(data.schema.select(features), weights=weights[lookups])
    plain = Encoder.fit(schema, [data.values[at] for at in features], data.rows, "standard", metric)
    return replace(
        plain,
        vector_scales={features[at]: part for at, part in plain.vector_scales.items()},
        category_maps={features[at]: part for at, part in plain.category_maps.items()},
        idfs={features[at]: part for at, part in plain.idfs.items()},
    )


def _embedding(
    design: Design, ensemble: Ensemble, learned: LearnedMetric, kept: Bools, link: str, slopes: Floats
) -> Embedding:
    """kept: (sources,); slopes: (2 * signals,)."""
    parameters, sources = ensemble.parameters, learned.axis_sources[kept[learned.axis_sources]]
    features = design.source_features[sources]
    axis_weights = learned.axis_weights[:, kept[learned.axis_sources]] * design.sample.data.weights[features]
    linear_weights = np.hstack([axis_weights, ensemble.skip_weights.mean(axis=0)])
    linear = design.on_inputs(linear_weights, np.zeros(linear_weights.shape[1]))
    # Past its range, a curve goes on at its mean slope, so that a far query is seen to be far.
    rises = np.zeros((design.signal_count, len(sources)))
    if (ramps := design.layer.ramps) is not None:
        np.add.at(rises, ramps.signals, linear.weights[: len(ramps.signals), : len(sources)])
    extrapolation = np.column_stack([np.vstack([rises, rises]), slopes])
    return Embedding(
        inputs=design.layer,
        linear=linear,
        layers=(
            design.on_inputs(ensemble.first_weights, parameters["first_bias"]),
            Dense(parameters["second"], parameters["second_bias"]),
            Dense(parameters["output"], parameters["output_bias"]),
        ),
        score_axes=Dense(learned.score_axes, np.zeros(learned.score_axes.shape[1])),
        extrapolation=Dense(extrapolation, np.zeros(extrapolation.shape[1])),
        axis_features=features,
        link=link,
        trend_scale=learned.strength * (standardised(design.sample.y)[1] if link == IDENTITY else 1),
    )
