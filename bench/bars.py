"""The single figures of bars.tsv. Each has a bar, which must hold, and may have a goal."""

import csv
import re
from dataclasses import dataclass
from itertools import groupby

from contenders import ROOT, Contender, Contest, Libfabric, MeasurementFailed, Scorecard, Setup, Ucx, Work

# These variants apply to both libfabrics, and UCX has nothing like them.
SHARED_OPTIONS = {"delivery-complete": ("--delivery-complete",), "thread-safe": ("--threading", "safe")}


@dataclass(frozen=True)
class Bar:
    path: str
    work: Work
    variant: str
    bar: float
    goal: str

    @property
    def name(self) -> str:
        variant = "" if self.variant == "plain" else f" {self.variant}"
        return f"{self.path} {self.work.operation} {self.work.pattern} {self.work.sizes[0]}{variant}"

    def columns(self, setup: Setup) -> list[Contender | None]:
        options = SHARED_OPTIONS.get(self.variant, ())
        provider = "weft" if self.variant == "provider-weft" else self.path
        return [Libfabric(setup.weft_library, provider, options),
                Libfabric(setup.peer_library, self.path, options),
                Ucx(self.path) if self.work.operation == "tagged" and not options else None]


def read_bars() -> list[Bar]:
    with open(ROOT / "bench/bars.tsv", encoding="utf-8") as table:
        return [Bar(row["path"], Work(row["operation"], row["pattern"], (int(row["bytes"]),)),
                    row["variant"], float(row["bar"]), row["goal"])
                for row in csv.DictReader(table, delimiter="\t")]


def compare(setup: Setup, only: re.Pattern[str], card: Scorecard) -> None:
    card.heading("Weft", "libfabric", "UCX")
    wanted = (bar for bar in read_bars() if only.search(bar.name))
    # Variants of one figure share a contest, so that the peers are measured once.
    for (_, work), variants in groupby(wanted, key=lambda bar: (bar.path, bar.work)):
        bars = list(variants)
        try:
            contest = Contest(setup, work, (entry for bar in bars for entry in bar.columns(setup) if entry))
        except MeasurementFailed as reason:
            for bar in bars:
                card.not_measured(bar.name, reason)
            continue
        for bar in bars:
            card.compare(bar.name, contest, work.pattern, work.sizes[0], bar.columns(setup),
                         bar.bar, bar.goal)
