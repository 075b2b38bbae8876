"""Start-up, many peers, many addresses, deep queues and crowding, which have bars but no contenders."""

import json
import re
import statistics
from collections import defaultdict

from contenders import MeasurementFailed, Scorecard, Setup, output_of, show_progress
from sweeps import PATHS

# The most that a figure of `weft bench --scale` may be, by the start of its name.
CEILINGS = {"start-up": 5, "latency among 100 quiet peers /": 1.25, "latency among 1000 quiet peers /": 1.25,
            "inserting a million": 1, "resident memory an address": 64, "posted match at depth 100000": 3,
            "unexpected match at depth 100000": 3, "unexpected match among 150 masks": 2,
            "cancel at depth 100000": 3,
            # In microseconds. A rank that never yielded would spin through its whole time slice.
            "ring of 8 ranks on 2 cores, a hop": 1000}
KIBIBYTES_A_PEER = {"shm": 64, "tcp": 8}


def measure(setup: Setup, path: str) -> dict[tuple[str, str], float]:
    """The median over rounds, by figure and unit."""
    values = defaultdict(list)
    for number in range(setup.rounds):
        show_progress(f"{path} scale: round {number + 1} of {setup.rounds}")
        command = [setup.build / "bin/weft", "bench", "--json", "--scale", "-p", path,
                   "--run-ms", setup.run_ms]
        for row in json.loads(output_of(command))["results"]:
            values[row["figure"], row["unit"]].append(row["value"])
    show_progress("")
    return {figure: statistics.median(rounds) for figure, rounds in values.items()}


def compare(setup: Setup, only: re.Pattern[str], card: Scorecard) -> None:
    print()
    for path in (path for path in PATHS if only.search(f"{path} scale")):
        try:
            figures = measure(setup, path)
        except MeasurementFailed as reason:
            card.not_measured(f"{path} scale", reason)
            continue
        for start, ceiling in (CEILINGS | {"resident memory a peer": KIBIBYTES_A_PEER[path]}).items():
            found = {figure: value for figure, value in figures.items() if figure[0].startswith(start)}
            if not found:
                card.not_measured(f"{path} {start}", MeasurementFailed("weft bench gave no such figure"))
            for (name, unit), value in found.items():
                card.judge(f"{path} {name:46}{value:11.3f} {unit:6}(at most {ceiling})", value <= ceiling)
