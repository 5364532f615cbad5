"""The error of `knn predict` with no settings, as a ratio to that of scikit-learn's models."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import knncli
from benchmarks.accuracy_peers import errors, peer_errors, splits
from benchmarks.tables import DATA, GROUPS, Case, cases

LEVEL = 0.9
LARGE = 4000  # with fewer rows, chance alone moves the coverage by more than the target allows
Line = dict[str, Any]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks accuracy", description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all, or the suite with a flag"
    )
    studies = parser.add_mutually_exclusive_group()
    for study, purpose in (
        (agghoo, "--agghoo against k chosen by cross-validation"),
        (intervals, f"the coverage of --interval {LEVEL} on the larger regression tables"),
    ):
        studies.add_argument(
            f"--{study.__name__}", action="store_const", const=study, dest="study", help=purpose
        )
    studies.add_argument("--text", action="store_true", help="the accuracy on SMS messages")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(sorted(unknown))}")
    for group in arguments.groups or (["suite"] if arguments.study or arguments.text else GROUPS):
        if group == "suite" and not DATA.is_dir():
            print(f"suite skipped: its tables are not in {DATA}")
        elif arguments.text:
            print(f"sms-spam: accuracy {text_accuracy():.4f}")
        else:
            show(group, cases(group), arguments.study or against_peers)


def show(group: str, tables: Iterable[Case], study: Callable[[Case], Line | None]) -> None:
    """Columns named `/ peer` are ratios, and get a summary."""
    lines = {case.name: {"rows": len(case.frame), **line} for case in tables if (line := study(case))}
    frame = pd.DataFrame.from_dict(lines, orient="index")
    print(f"{group}\n{frame.to_string(float_format=lambda value: f'{value:.4g}')}\n")
    if len((ratios := frame.filter(like="/")).columns):
        summary = {
            "geometric mean": np.exp(np.log(ratios).mean()),
            "median": ratios.median(),
            "worst": ratios.max(),
        }
        print(pd.DataFrame(summary).T.round(3).to_string(), end="\n\n", flush=True)


def predicted(case: Case, train: pd.DataFrame, test: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return knncli.predict(
        train, test.drop(columns=case.target), target=case.target, task=case.task, **options
    )


def mean_error(case: Case, options: Callable[[pd.DataFrame], dict[str, Any]]) -> float:
    """The error rate or RMSE over the splits, with options that may depend on the training rows."""
    answers = ((test, predicted(case, train, test, **options(train))) for train, test in splits(case))
    return float(
        np.mean([errors(case, test[case.target], found["prediction"])[1] for test, found in answers])
    )


def ratio(case: Case, ours: float, theirs: float) -> float:
    """Both error rates gain half a point, or a few rows of a near-perfect table would rule the mean."""
    floor = 0.005 if case.task == "classify" else 0
    return (ours + floor) / (theirs + floor)


def against_peers(case: Case) -> Line:
    ours = mean_error(case, lambda _: {})
    peers = [peer_errors(case, train, test) for train, test in splits(case)]
    theirs = {name: float(np.mean([split[name][1] for split in peers])) for name in peers[0]}
    return {"error": ours} | {f"/ {name}": ratio(case, ours, error) for name, error in theirs.items()}


def agghoo(case: Case) -> Line:
    def best_k(train: pd.DataFrame) -> dict[str, int]:
        scores = knncli.tune_k(train, target=case.target, task=case.task)
        return {"k": int(scores.loc[scores["best"], "k"].iloc[0])}

    ours, plain = mean_error(case, lambda _: {"agghoo": True}), mean_error(case, best_k)
    return {"agghoo": ours, "cross-validation": plain, "/ cross-validation": ratio(case, ours, plain)}


def intervals(case: Case) -> Line | None:
    if case.task != "regress" or len(case.frame) < LARGE:
        return None

    def covered() -> Iterator[pd.Series]:
        for train, test in splits(case):
            found = predicted(case, train, test, interval=LEVEL)
            yield test[case.target].between(found["lower"], found["upper"])

    return {"coverage": pd.concat(covered()).mean()}


def text_accuracy() -> float:
    frame = pd.read_csv(
        DATA / "sms-spam" / "SMSSpamCollection", sep="\t", names=["label", "message"], quoting=3
    )
    return 1 - mean_error(Case("sms-spam", frame, "label", "classify"), lambda _: {})
