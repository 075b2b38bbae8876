"""Figures over a range of sizes: the pictures, the search for cliffs, and RMA and atomics."""

import re
from itertools import product
from pathlib import Path

from contenders import Contender, Contest, Libfabric, MeasurementFailed, Scorecard, Setup, Times, Ucx, Work

PATHS = ("shm", "tcp")
PATTERNS = ("latency", "stream")
DOUBLING_SIZES = tuple(8 << step for step in range(22))
# Protocols change just above powers of two.
MESSAGE_SIZES = tuple(sorted(DOUBLING_SIZES + tuple(65 << step for step in range(18))))
LABELLED_SIZES = DOUBLING_SIZES[::3]
ONE_SIDED_OPERATIONS = ("write", "writedata", "read", "atomic", "fetch-atomic")
STEEPEST_RISE = 1.3

# By path and pattern, then by contender's name.
Curves = dict[tuple[str, str], dict[str, Times]]


def rises(times: Times) -> dict[int, float]:
    """For each size, its time per byte over that of the size half as large."""
    return {size: times[size] / (2 * times[size // 2]) for size in times if size / 2 in times}


def judge_smoothness(name: str, times: Times, memcpy: Times, card: Scorecard) -> None:
    excused = {size for size, rise in rises(memcpy).items() if rise > STEEPEST_RISE}
    rise, size = max((rise, size) for size, rise in rises(times).items() if size not in excused)
    card.judge(f"{name:50}steepest rise in time per byte: {rise:.2f} at {size} (at most {STEEPEST_RISE})",
               rise <= STEEPEST_RISE)


def compare_messages(setup: Setup, only: re.Pattern[str], card: Scorecard) -> Curves:
    print()
    copier = Libfabric(setup.weft_library, "shm")
    memcpy = Contest(setup, Work("memcpy", "latency", MESSAGE_SIZES), [copier]).median(copier)
    curves: Curves = {}
    for path, pattern in product(PATHS, PATTERNS):
        name = f"{path} tagged {pattern}"
        if not only.search(name):
            continue
        contenders: dict[str, Contender] = {"Weft": Libfabric(setup.weft_library, path),
                                            "libfabric 2.6": Libfabric(setup.peer_library, path),
                                            "UCX 1.22": Ucx(path)}
        try:
            contest = Contest(setup, Work("tagged", pattern, MESSAGE_SIZES), contenders.values())
        except MeasurementFailed as reason:
            card.not_measured(name, reason)
            continue
        curves[path, pattern] = {label: contest.median(entry) for label, entry in contenders.items()}
        judge_smoothness(name, curves[path, pattern]["Weft"], memcpy, card)
    return curves


def compare_one_sided(setup: Setup, only: re.Pattern[str], card: Scorecard) -> None:
    """Shows each operation at the size where Weft's lead is smallest."""
    card.heading("Weft", "libfabric")
    for path, operation, pattern in product(PATHS, ONE_SIDED_OPERATIONS, PATTERNS):
        name = f"{path} {operation} {pattern}"
        if not only.search(name):
            continue
        ours, theirs = Libfabric(setup.weft_library, path), Libfabric(setup.peer_library, path)
        try:
            contest = Contest(setup, Work(operation, pattern, DOUBLING_SIZES), [ours, theirs])
        except MeasurementFailed as reason:
            card.not_measured(name, reason)
            continue
        sizes = contest.median(ours).keys() & contest.median(theirs).keys()
        _, worst = min((contest.lead(ours, [theirs], size), size) for size in sizes)
        card.compare(f"{name}, worst at {worst}", contest, pattern, worst, [ours, theirs], bar=1)


def size_label(size: int) -> str:
    for shift, unit in ((20, " MiB"), (10, " KiB")):
        if size >> shift:
            return f"{size >> shift}{unit}"
    return f"{size} B"


def draw(curves: Curves, directory: Path) -> None:
    """Writes latency.svg and bandwidth.svg, with a panel for each path."""
    import matplotlib.figure  # type: ignore[import]  # only this part of the comparison needs it

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    directory.mkdir(parents=True, exist_ok=True)
    for pattern, name, label in (("latency", "latency", "one-way latency, µs (lower is better)"),
                                 ("stream", "bandwidth", "bandwidth, GB/s (higher is better)")):
        paths = [path for path in PATHS if (path, pattern) in curves]
        if not paths:
            continue
        figure = matplotlib.figure.Figure(figsize=(5.5 * len(paths), 4), layout="constrained")
        for path, panel in zip(paths, figure.subplots(1, len(paths), squeeze=False)[0]):
            for (contender, times), marker in zip(curves[path, pattern].items(), "os^"):
                values = [1e6 * times[size] if pattern == "latency" else 1e-9 * size / times[size]
                          for size in DOUBLING_SIZES]
                panel.plot(DOUBLING_SIZES, values, marker=marker, markersize=3, label=contender)
            panel.set(title=path, xlabel="message size", ylabel=label, xscale="log",
                      yscale="log" if pattern == "latency" else "linear")
            panel.set_xticks(LABELLED_SIZES, map(size_label, LABELLED_SIZES), fontsize=8)
            panel.minorticks_off()
            panel.grid(alpha=0.3)
            panel.legend()
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None})
        print(f"drew {directory / name}.svg")
