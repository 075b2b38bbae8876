"""The libraries being compared, and the method: interleaved rounds, since machines change speed."""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Protocol, Sequence

ROOT = Path(__file__).resolve().parent.parent
UCX_TRANSPORTS = {"shm": "sm,self", "tcp": "tcp"}
TIME_LIMIT = 300

# The seconds an operation takes, by size. Sizes that a contender cannot carry are absent.
Times = dict[int, float]


@dataclass(frozen=True)
class Setup:
    build: Path
    peers: Path
    mpich: Path
    rounds: int
    run_ms: float

    @property
    def weft_library(self) -> Path:
        return self.build / "lib/libfabric.so.1"

    @property
    def peer_library(self) -> Path:
        return self.peers / "lib/libfabric.so.1"


@dataclass(frozen=True)
class Work:
    operation: str
    pattern: str
    sizes: tuple[int, ...]


class Contender(Protocol):
    def measure(self, setup: Setup, work: Work) -> Times:
        ...


class MeasurementFailed(Exception):
    pass


def output_of(command: Sequence[object], environment: Iterable[tuple[str, str]] = ()) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, env=os.environ | dict(environment), stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=TIME_LIMIT, check=False)
    except subprocess.TimeoutExpired as expiry:
        raise MeasurementFailed(f"{' '.join(words)} took over {TIME_LIMIT} s") from expiry
    if done.returncode != 0:
        raise MeasurementFailed(f"{' '.join(words)} failed: {done.stderr.strip()}")
    return done.stdout


def times_by_line(work: Work, output: str) -> Times:
    return dict(zip(work.sizes, map(float, output.splitlines()[-len(work.sizes):]), strict=True))


@dataclass(frozen=True)
class Libfabric:
    """Any libfabric, through `weft bench`."""

    library: Path
    provider: str
    options: tuple[str, ...] = ()
    launcher: tuple[str, ...] = ()

    def measure(self, setup: Setup, work: Work) -> Times:
        command = [*self.launcher, setup.build / "bin/weft", "bench", "--json", "--library", self.library,
                   "-p", self.provider, "-o", work.operation, "--pattern", work.pattern,
                   "-s", ",".join(map(str, work.sizes)), "--run-ms", setup.run_ms, *self.options]
        rows = json.loads(output_of(command))["results"]
        if work.pattern == "stream":
            return {row["bytes"]: 1e-6 / row["rate_mps"] for row in rows}
        return {row["bytes"]: 1e-6 * row[f"{work.pattern}_us"] for row in rows}


@dataclass(frozen=True)
class Ucx:
    path: str

    def measure(self, setup: Setup, work: Work) -> Times:
        command = [setup.build / "bin/ucx_bench", UCX_TRANSPORTS[self.path], setup.run_ms, work.pattern]
        return times_by_line(work, output_of([*command, *work.sizes], [("UCX_LOG_LEVEL", "error")]))


class Contest:
    """Some contenders at the same work, back to back in every round."""

    def __init__(self, setup: Setup, work: Work, contenders: Iterable[Contender]) -> None:
        self._rounds: dict[Contender, list[Times]] = {contender: [] for contender in contenders}
        for number in range(setup.rounds):
            show_progress(f"{work.operation} {work.pattern}: round {number + 1} of {setup.rounds}")
            for contender, rounds in self._rounds.items():
                rounds.append(contender.measure(setup, work))
        show_progress("")

    def median(self, contender: Contender) -> Times:
        rounds = self._rounds[contender]
        return {size: statistics.median(times[size] for times in rounds) for size in rounds[0]}

    def lead(self, ours: Contender, peers: Iterable[Contender], size: int) -> float:
        """How many times faster than the best peer; for each peer, the median over rounds."""
        def over(peer: Contender) -> float:
            rounds = zip(self._rounds[ours], self._rounds[peer])
            return statistics.median(theirs[size] / mine[size] for mine, theirs in rounds)

        return min(map(over, peers))


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def in_units(pattern: str, size: int, seconds: float) -> tuple[float, str]:
    if pattern != "stream":
        return seconds * 1e6, "us"
    return (1e-6 / seconds, "M/s") if size <= 64 else (1e-9 * size / seconds, "GB/s")


class Scorecard:
    """Prints each figure beside its bar, and remembers which fell short."""

    def __init__(self) -> None:
        self._verdicts: list[bool] = []

    @staticmethod
    def heading(*contenders: str) -> None:
        names = "".join(f"{name:>11}" for name in contenders)
        print(f"\n{'figure':50}{names}{'':5}{'lead':>8}{'bar':>6}{'goal':>6}")

    def compare(self, name: str, contest: Contest, pattern: str, size: int,
                columns: Sequence[Contender | None], bar: float, goal: str = "-") -> float:
        """The first column is Weft's, and an empty one is None. Returns the lead."""
        ours, *peers = (contender for contender in columns if contender)
        cells, unit = "", ""
        for contender in columns:
            if contender:
                value, unit = in_units(pattern, size, contest.median(contender)[size])
            cells += f"{value:11.3f}" if contender else f"{'-':>11}"
        lead = contest.lead(ours, peers, size)
        self.judge(f"{name:50}{cells} {unit:4}{lead:8.2f}{bar:6g}{goal:>6}", lead >= bar)
        return lead

    def judge(self, line: str, held: bool) -> None:
        self._verdicts.append(held)
        print(line + ("" if held else "  short"), flush=True)

    def not_measured(self, name: str, reason: MeasurementFailed) -> None:
        self.judge(f"{name:50}not measured: {reason}", False)

    def finish(self) -> bool:
        print(f"\n{sum(self._verdicts)} of {len(self._verdicts)} bars hold")
        return bool(self._verdicts) and all(self._verdicts)
