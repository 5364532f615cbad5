"""What a model's validation promises for new rows, in words."""

import math

from knncli.core.wording import counted, quoted
from knncli.model.evaluation import Evaluation
from knncli.model.model import FittedModel

SCORE_LABELS = {
    "accuracy": "accuracy",
    "balanced-accuracy": "balanced accuracy",
    "f1-macro": "macro F1",
    "roc-auc": "ROC AUC",
    "log-loss": "log loss",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
}
TELLING_SCORES = ("accuracy", "roc-auc", "mae", "rmse")  # any mix of answers beats guessing at macro F1
IN_TARGET_UNITS = ("mae", "rmse")
FEWEST_TO_DOUBT = 30  # checked rows; on fewer, even a good model cannot be told from guessing
MOST_DECIMALS, MOST_DIGITS = 6, 12  # beyond them, a figure is written with an exponent
ROUNDS_TO_TWO = 1.95  # a margin that starts with less is written with a second digit


def decimals_for(value: float, margin: float | None) -> int:
    """Down to the margin's first digit, or its second where the first is 1. Negative for tens and up."""
    size = margin or abs(value) / 100
    return -math.floor(math.log10(size / ROUNDS_TO_TWO)) if size else 0


def rounded(value: float, decimals: int) -> str:
    value = round(value, decimals) + 0.0  # adding 0 turns -0.0 into 0.0
    if decimals > MOST_DECIMALS or abs(value) >= 10**MOST_DIGITS:
        return f"{value:.6g}"
    return f"{value:.{max(decimals, 0)}f}"


def score_figures(evaluation: Evaluation, name: str) -> tuple[str, str, str]:
    """The score, its margin if it has one, and the baseline's score."""
    score, margin, baseline = evaluation.scores[name], evaluation.margins.get(name), evaluation.baseline[name]
    decimals = decimals_for(score, margin)
    if name in IN_TARGET_UNITS:  # guessing's error may be far larger, and then needs fewer decimals
        baseline_decimals = min(decimals, max(decimals_for(baseline, None), 0))
    else:
        decimals = baseline_decimals = max(decimals, 2)
    return (
        rounded(score, decimals),
        "" if margin is None else rounded(margin, decimals),
        rounded(baseline, baseline_decimals),
    )


def headline_scores(model: FittedModel, evaluation: Evaluation) -> list[str]:
    classes = model.training.data.class_count
    accuracy = "balanced-accuracy" if model.training.options.balance else "accuracy"
    if not classes:
        names = ["mae", "rmse"]
    elif classes == 2:
        names = [accuracy, "roc-auc"]
    else:
        names = [accuracy]
    return [name for name in names if name in evaluation.scores]


def _in_words(model: FittedModel, evaluation: Evaluation) -> str:
    phrases: list[str] = []
    for name in headline_scores(model, evaluation):
        score, margin, baseline = score_figures(evaluation, name)
        phrase = f"{SCORE_LABELS[name]} {score}"
        if margin:
            phrase += f" ± {margin}"
        if not phrases:
            phrase += f" (guessing: {baseline})"
        phrases.append(phrase)
    return ", ".join(phrases)


def checked_on(model: FittedModel, evaluation: Evaluation) -> str:
    options, rows = model.training.options, counted(len(evaluation.truth), "row")
    if options.time_column:
        return f"the latest {rows}"
    return f"{rows} of held-out groups" if options.group_column else rows


def expectation(model: FittedModel) -> str:
    if (evaluation := model.diagnostics.evaluation) is None:
        return ""
    return f"expect {_in_words(model, evaluation)}, validated on {checked_on(model, evaluation)}"


def forward_expectation(model: FittedModel) -> str:
    if (forward := model.diagnostics.forward) is None:
        return ""
    name, rows = model.schema.features[forward.feature].name, counted(len(forward.evaluation.truth), "row")
    return f"forward in time by {name}: {_in_words(model, forward.evaluation)}, on the latest {rows}"


def doubts(model: FittedModel) -> list[str]:
    """The warnings that validation gives cause for."""
    evaluation, target, data = model.diagnostics.evaluation, model.target, model.training.data
    if evaluation is None:
        return ["no row can be held out, so nothing was validated"] if len(data.rows) > 1 else []
    if len(evaluation.truth) < FEWEST_TO_DOUBT or data.class_count == 1:
        return []
    if not any(evaluation.beats_guessing(name) for name in evaluation.scores if name in TELLING_SCORES):
        return [f"on held-out rows, {target.name} is predicted no better than by guessing"]
    is_constant = evaluation.prediction.min() == evaluation.prediction.max()
    if is_constant and target.classes is not None and len(target.classes) == 2:
        usual = int(evaluation.prediction[0])
        return [
            f"every held-out row was predicted {quoted(target.classes[usual])}. To find the likeliest "
            f"{quoted(target.classes[1 - usual])}, use --proba, or --positive with --threshold"
        ]
    return []
