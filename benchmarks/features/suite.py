"""Each feature through both doors: at one size, at ten times that, and at the first size after many deliveries."""

import json
import sys
from pathlib import Path

from benchmarks.features.costs import MEASURES, Cost
from benchmarks.features.doors import CommandLine, Lambdas
from benchmarks.features.scene import Scale, Scene
from benchmarks.features.steps import STEPS, Step
from benchmarks.harness import Bench, print_head, print_row

SMALL, LARGE, AGED = SCALES = Scale(3000, 0), Scale(30_000, 0), Scale(3000, 300)
MOST_GROWTH = 12
DOORS = {"The command line": CommandLine, "The handlers": Lambdas}


def time_features(bench: Bench, only: list[str], measures: list[str], seed: int) -> None:
    """Each step is timed once, whatever `bench.runs` is: it changes its site."""
    for name, door in DOORS.items():
        wanted = (one for one in STEPS if all(words.lower() in f"{one.work} {name}".lower() for words in only))
        if steps := [one for one in wanted if one.has_handler or door is CommandLine]:
            costs = [_costs(bench, steps, scale, seed, door) for scale in SCALES]
            for measure in measures:
                _print_table(name, measure, steps, costs)


def _costs(bench: Bench, steps: list[Step], scale: Scale, seed: int, door: type[CommandLine | Lambdas]) -> list[Cost]:
    print(f"{scale.records:,} records, {scale.past} past deliveries...", file=sys.stderr)
    with bench.site() as site:
        (scene := Scene(bench, site, scale, seed, door)).set_up()
        costs = []
        for step in steps:
            step.run(scene)
            costs.append(scene.door.cost)
            del scene.door.cost
        return costs


def _print_table(door: str, measure: str, steps: list[Step], costs: list[list[Cost]]) -> None:
    sizes = f"{SMALL.records:,} records", f"{LARGE.records:,}", "Growth", f"After {AGED.past} deliveries", "Growth"
    print_head(f"{door}: {MEASURES[measure]}", "Work", *sizes, "Peak MB")
    for step, *row in zip(steps, *costs, strict=True):
        small, large, aged = (getattr(cost, measure) for cost in row)
        growth, peak = large / (small or 1), max(cost.megabytes for cost in row)
        by_size = _figure(large), _flagged(f"{growth:.1f}x", growth > MOST_GROWTH)
        by_past = _figure(aged), f"{aged / (small or 1):.1f}x"
        print_row(step.work, _figure(small), *by_size, *by_past, _flagged(f"{peak:.0f}", peak > _least_megabytes()))


def _figure(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.{3 if value < 0.1 else 2}f}"


def _flagged(text: str, missed: bool) -> str:
    return f"{text}, missed" if missed else text


def _least_megabytes() -> int:
    """The smallest memory setting of any function."""
    config = json.loads((Path(__file__).parents[2] / ".chalice" / "config.json").read_text())
    return min(function["lambda_memory_size"] for function in config["lambda_functions"].values())
