"""`make bench`. It prints Markdown tables; docs/performance.md gives the method."""

import argparse
import compileall
import signal
from collections.abc import Iterable

import chalicelib
from benchmarks import compare
from benchmarks.features.costs import MEASURES
from benchmarks.harness import Bench, print_head, print_row, replica_set

SUITES = ("compare", "queries", "floor", "shapes", "scale", "wide", "features")


def side_by_side(bench: Bench, title: str, comparisons: Iterable[compare.Comparison], only: list[str]) -> None:
    print_head(title, "Work", "Beside", "feeddock, s", "Other, s", "Ratio", "Target")
    for work, beside, target, measure in comparisons:
        if all(words.lower() in f"{work} {beside}".lower() for words in only):
            ours, theirs = measure(bench)
            verdict = "" if target is None else f"{target}x, {'met' if theirs / ours >= target else 'missed'}"
            print_row(work, beside, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x", verdict)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--suite", action="append", choices=SUITES, help="by default, compare")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", default=[], help="only the rows that hold these words; repeatable")
    parser.add_argument("--measure", action="append", choices=MEASURES, help="of features; by default, seconds")
    parser.add_argument("--seed", type=int, default=1, help="of the inputs of features")
    options = parser.parse_args()
    compileall.compile_dir(chalicelib.__path__[0], quiet=1)  # as an installation does
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that mongod is stopped
    suites = options.suite or SUITES[:1]
    with replica_set() as server:
        bench = Bench(server, options.runs)
        if "compare" in suites:
            side_by_side(bench, "Side by side", compare.comparisons(), options.only)
        if "shapes" in suites:
            side_by_side(bench, "Other shapes", compare.other_shapes(), options.only)
        if "queries" in suites:
            print_head("Warm queries", "Query", "feeddock, ms", "Bare route, ms", "Slower by, ms")
            for name, (ours, theirs) in compare.warm_queries(bench):
                print_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours - theirs:.2f}")
        if "floor" in suites:
            print_head(
                "The floor", "First load", "feeddock, s", "Reader alone, s", "insert_many alone, s", "Over the floor"
            )
            for suffix in (".xls", ".xlsx"):
                ours, *floors = times = compare.floor(bench, suffix)
                print_row(suffix, *(f"{seconds:.2f}" for seconds in times), f"{ours / max(floors):.1f}x")
        if "scale" in suites:
            from benchmarks.scale import time_shares

            time_shares(bench)
        if "wide" in suites:
            from benchmarks.wide import survey

            survey(bench, options.only)
        if "features" in suites:
            from benchmarks.features.suite import time_features

            time_features(bench, options.only, options.measure or ["seconds"], options.seed)


main()
