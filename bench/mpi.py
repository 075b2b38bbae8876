"""The same MPI program on Weft and on what it would replace."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from contenders import (ROOT, Contender, Contest, MeasurementFailed, Scorecard, Setup, Times, Work, output_of,
                        times_by_line)


def program(setup: Setup, mpi: str) -> Path:
    return setup.build / f"bin/mpi_bench_{mpi}"


def build(setup: Setup) -> None:
    flags = ["-O2", str(ROOT / "bench/mpi_bench.c"), "-o"]
    subprocess.run(["mpicc.openmpi", *flags, program(setup, "openmpi")], check=True)
    # MPICH's own wrapper asks for conda's compiler.
    subprocess.run(["cc", *flags, program(setup, "mpich"), f"-I{setup.mpich}/include", f"-L{setup.mpich}/lib",
                    f"-Wl,-rpath,{setup.mpich}/lib,--allow-shlib-undefined", "-lmpi"], check=True)


@dataclass(frozen=True)
class OpenMpi:
    """Through the mtl for libfabric or, without a library, through Open MPI's own shared memory."""

    library: Path | None = None
    provider: str = ""

    def measure(self, setup: Setup, work: Work) -> Times:
        route = "--mca pml ob1 --mca btl self,vader".split()
        if self.library:
            route = ["-x", f"LD_PRELOAD={self.library}", "-x", f"FI_PROVIDER={self.provider}",
                     *"--mca pml cm --mca mtl ofi --mca btl self".split(),
                     "--mca", "opal_common_ofi_provider_include", self.provider]
        command = ["mpiexec.openmpi", *"--allow-run-as-root --use-hwthread-cpus --bind-to hwthread".split(),
                   "-n", 2, *route, program(setup, "openmpi"), setup.run_ms, work.pattern, *work.sizes]
        return times_by_line(work, output_of(command))


@dataclass(frozen=True)
class Mpich:
    library: Path
    provider: str

    def measure(self, setup: Setup, work: Work) -> Times:
        command = [setup.mpich / "bin/mpiexec", "-genv", "LD_PRELOAD", self.library, "-bind-to", "hwthread",
                   "-n", 2, program(setup, "mpich"), setup.run_ms, work.pattern, *work.sizes]
        environment = {"FI_PROVIDER": self.provider, "MPIR_CVAR_CH4_NETMOD": "ofi", "MPIR_CVAR_NOLOCAL": "1"}
        return times_by_line(work, output_of(command, environment.items()))


def compare(setup: Setup, only: re.Pattern[str], card: Scorecard) -> None:
    weft, peer = setup.weft_library, setup.peer_library
    figures: list[tuple[str, str, int, list[Contender], float]] = [
        ("Open MPI weft against vader", "latency", 8, [OpenMpi(weft, "weft"), OpenMpi()], 1 / 1.25),
        ("Open MPI weft against vader", "stream", 1 << 20, [OpenMpi(weft, "weft"), OpenMpi()], 1.3),
        ("Open MPI tcp against libfabric", "stream", 8, [OpenMpi(weft, "tcp"), OpenMpi(peer, "tcp")], 5),
        ("MPICH tcp against libfabric", "stream", 8, [Mpich(weft, "tcp"), Mpich(peer, "tcp")], 5),
    ]
    card.heading("Weft", "peer")
    for title, pattern, size, contenders, bar in figures:
        name = f"{title} {pattern} {size}"
        if not only.search(name):
            continue
        try:
            contest = Contest(setup, Work("MPI", pattern, (size,)), contenders)
        except MeasurementFailed as reason:
            card.not_measured(name, reason)
            continue
        card.compare(name, contest, pattern, size, contenders, bar)
