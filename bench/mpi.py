"""The same MPI program on Weft and on whatever else that MPI could use."""

import re
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from contenders import (ROOT, UCX_TRANSPORTS, Contender, Contest, MeasurementFailed, Scorecard, Setup, Times,
                        Work, output_of, times_by_line)

KIB, MIB = 1 << 10, 1 << 20

# The kernels of mpi_kernels.c that behave as applications do, and their sizes.
APPLICATION_KERNELS = {
    "ping-pong": (8, 4 * KIB, 64 * KIB, MIB),
    "halo": (8, 4 * KIB, 64 * KIB, MIB),
    "allreduce": (8, MIB),
    "busy-sender": (64 * KIB, MIB),
    "busy-receiver": (MIB,),
    "few-then-compute": (64,),
    "put": (8,),
    "get": (8, 64 * KIB),
    "get-from-busy": (8,),
}
BAR_FOR_EACH = 0.9
BARS_FOR_THE_MEAN = {"shm": 1.3, "tcp": 1.15}
PROVIDERS = {"shm": "weft", "tcp": "tcp"}


def program(setup: Setup, mpi: str) -> Path:
    return setup.build / f"bin/mpi_bench_{mpi}"


def build(setup: Setup) -> None:
    flags = ["-O3", str(ROOT / "bench/mpi_bench.c"), str(ROOT / "bench/mpi_kernels.c"), "-o"]
    subprocess.run(["mpicc.openmpi", *flags, program(setup, "openmpi")], check=True)
    # MPICH's own wrapper asks for conda's compiler.
    subprocess.run(["cc", *flags, program(setup, "mpich"), f"-I{setup.mpich}/include", f"-L{setup.mpich}/lib",
                    f"-Wl,-rpath,{setup.mpich}/lib,--allow-shlib-undefined", "-lmpi"], check=True)


@dataclass(frozen=True)
class OpenMpi:
    options: tuple[str, ...]

    @staticmethod
    def on_libfabric(library: Path, provider: str) -> "OpenMpi":
        return OpenMpi(("-x", f"LD_PRELOAD={library}", "-x", f"FI_PROVIDER={provider}",
                        *"--mca pml cm --mca mtl ofi --mca btl self,ofi --mca osc rdma".split(),
                        "--mca", "opal_common_ofi_provider_include", provider))

    @staticmethod
    def on_its_own(path: str) -> "OpenMpi":
        btl = "self,vader" if path == "shm" else "self,tcp --mca osc pt2pt"
        return OpenMpi(tuple(f"--mca pml ob1 --mca btl {btl}".split()))

    def measure(self, setup: Setup, work: Work) -> Times:
        command = ["mpiexec.openmpi", *"--allow-run-as-root --use-hwthread-cpus --bind-to hwthread".split(),
                   "-n", 2, *self.options, program(setup, "openmpi"), setup.run_ms, work.pattern, *work.sizes]
        return times_by_line(work, output_of(command))


@dataclass(frozen=True)
class Mpich:
    variables: tuple[tuple[str, str], ...]

    @staticmethod
    def on_libfabric(library: Path, provider: str) -> "Mpich":
        return Mpich((("LD_PRELOAD", str(library)), ("FI_PROVIDER", provider),
                      ("MPIR_CVAR_CH4_NETMOD", "ofi"), ("MPIR_CVAR_NOLOCAL", "1")))

    @staticmethod
    def on_ucx(path: str) -> "Mpich":
        return Mpich((("UCX_TLS", UCX_TRANSPORTS[path]), ("UCX_LOG_LEVEL", "error"),
                      ("MPIR_CVAR_CH4_NETMOD", "ucx"), ("MPIR_CVAR_NOLOCAL", "1")))

    @staticmethod
    def on_its_own_shared_memory() -> "Mpich":
        return Mpich((("FI_PROVIDER", "tcp"), ("MPIR_CVAR_CH4_NETMOD", "ofi")))

    def measure(self, setup: Setup, work: Work) -> Times:
        options = [word for variable in self.variables for word in ("-genv", *variable)]
        command = [setup.mpich / "bin/mpiexec", *options, "-bind-to", "hwthread", "-n", 2,
                   program(setup, "mpich"), setup.run_ms, work.pattern, *work.sizes]
        return times_by_line(work, output_of(command))


def line_up(setup: Setup, mpi: str, path: str) -> list[Contender | None]:
    """Weft, the MPI's own transport, libfabric and UCX."""
    if mpi == "Open MPI":
        return [OpenMpi.on_libfabric(setup.weft_library, PROVIDERS[path]), OpenMpi.on_its_own(path),
                None, None]
    return [Mpich.on_libfabric(setup.weft_library, PROVIDERS[path]),
            Mpich.on_its_own_shared_memory() if path == "shm" else None,
            Mpich.on_libfabric(setup.peer_library, "tcp") if path == "tcp" else None,
            Mpich.on_ucx(path)]


def compare_kernel(setup: Setup, only: re.Pattern[str], card: Scorecard, mpi: str, path: str, work: Work,
                   bar: float) -> list[float]:
    """Returns the leads."""
    names = {size: f"{mpi} {path} {work.pattern} {size}" for size in work.sizes}
    sizes = tuple(size for size in work.sizes if only.search(names[size]))
    if not sizes:
        return []
    columns = line_up(setup, mpi, path)
    try:
        contest = Contest(setup, Work(work.operation, work.pattern, sizes), filter(None, columns))
    except MeasurementFailed as reason:
        card.not_measured(f"{mpi} {path} {work.pattern}", reason)
        return []
    return [card.compare(names[size], contest, work.pattern, size, columns, bar) for size in sizes]


def compare(setup: Setup, only: re.Pattern[str], card: Scorecard) -> None:
    card.heading("Weft", "own", "libfabric", "UCX")
    for mpi in ("Open MPI", "MPICH"):
        compare_kernel(setup, only, card, mpi, "shm", Work(mpi, "latency", (8,)), 0.8)
        compare_kernel(setup, only, card, mpi, "shm", Work(mpi, "stream", (MIB,)), 1.3)
        compare_kernel(setup, only, card, mpi, "tcp", Work(mpi, "stream", (8,)), 5)
        for path, bar in BARS_FOR_THE_MEAN.items():
            leads = [lead for kernel, sizes in APPLICATION_KERNELS.items()
                     for lead in compare_kernel(setup, only, card, mpi, path, Work(mpi, kernel, sizes),
                                                BAR_FOR_EACH)]
            if len(leads) == sum(map(len, APPLICATION_KERNELS.values())):
                mean = statistics.geometric_mean(leads)
                card.judge(f"{f'{mpi} {path}, geometric mean':99}{mean:8.2f}{bar:6g}", mean >= bar)
