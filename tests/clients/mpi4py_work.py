"""What mpi4py asks of an MPI: it takes every object with a matched probe, and wants MPI_THREAD_MULTIPLE.

    mpi4py_work.py sends|windows|futures

Run `futures` with `-m mpi4py.futures` for a pool of the job's own ranks, or on one rank to have it spawn.
"""

import array
import importlib
import sys

# Each MPI has its own mpi4py, in an interpreter of its own.
MPI = importlib.import_module("mpi4py.MPI")
WORLD = MPI.COMM_WORLD
RIGHT, LEFT = (WORLD.rank + 1) % WORLD.size, (WORLD.rank - 1) % WORLD.size


def sends() -> None:
    for size in (0, 100, 1 << 20):
        for source in (LEFT, MPI.ANY_SOURCE):
            request = WORLD.issend((WORLD.rank, bytes(size)), RIGHT)
            assert WORLD.recv(source=source) == (LEFT, bytes(size))
            request.wait()


def windows() -> None:
    cell = array.array("i", [-1])
    window = MPI.Win.Create(cell, comm=WORLD)
    window.Fence()
    window.Put(array.array("i", [WORLD.rank]), RIGHT)
    window.Fence()
    assert cell[0] == LEFT
    window.Free()


def futures() -> None:
    with importlib.import_module("mpi4py.futures").MPIPoolExecutor(max_workers=2) as pool:
        assert list(pool.map(pow, range(20), [2] * 20)) == [n * n for n in range(20)]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        {"sends": sends, "windows": windows, "futures": futures}[name]()
        if WORLD.rank == 0:
            print(name, "ok", flush=True)
