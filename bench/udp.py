"""Reliable udp beside libfabric's, at every size, with and without loss."""

import re
from itertools import product

from contenders import ROOT, Contest, Libfabric, MeasurementFailed, Scorecard, Setup, Work
from sweeps import DOUBLING_SIZES, PATTERNS

PROVIDER = "udp;ofi_rxd"
LOSS_PERCENTS = (0, 1)


def compare(setup: Setup, only: re.Pattern[str], card: Scorecard) -> None:
    """Each size has processes of its own, so that one that a library fails does not take the rest along."""
    card.heading("Weft", "libfabric")
    for percent, pattern, size in product(LOSS_PERCENTS, PATTERNS, DOUBLING_SIZES):
        name = f"udp {percent}% loss {pattern} {size}"
        if not only.search(name):
            continue
        launcher = (str(ROOT / "bench/with-loss"), str(percent))
        contenders = [Libfabric(library, PROVIDER, launcher=launcher)
                      for library in (setup.weft_library, setup.peer_library)]
        try:
            contest = Contest(setup, Work("tagged", pattern, (size,)), contenders)
        except MeasurementFailed as reason:
            card.not_measured(name, reason)
            continue
        card.compare(name, contest, pattern, size, contenders, bar=1)
