"""MPI jobs under plain `weft run`, on the hosts that with-far-host makes.

$MPI names the MPI, and $MPIEXEC is its launcher.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from tool_case import LIBRARY, ToolCase, program

MPI, MPIEXEC = os.environ["MPI"], os.environ["MPIEXEC"]
MPI_WORK = program(f"mpi_work_{MPI}")
PYTHON = str(Path(MPIEXEC).with_name("python3"))
MPI4PY_WORK = str(Path(__file__).absolute().parents[2] / "clients/mpi4py_work.py")
WINDOWS = ("rma_fence", "rma_lock", "rma_flavors")
OPEN_MPI = ("--allow-run-as-root", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")


def launcher(hosts: str) -> list[str]:
    return [MPIEXEC, "-hosts", hosts] if MPI == "mpich" else [MPIEXEC, *OPEN_MPI, "-H", hosts]


class Launch(ToolCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def healthy_job(self, hosts: str, ranks: int, *command: str, provider: str = "") -> dict[str, int]:
        """It must pass without a word from Weft. Returns the bytes that Weft sent, by transport."""
        traffic = self.directory / "traffic"
        traffic.write_text("")
        job = self.start("weft", "run", *launcher(hosts), "-n", ranks, *command, FI_LOG_LEVEL="warn",
                         FI_WEFT_TRAFFIC_FILE=str(traffic), FI_PROVIDER=provider)
        done = self.finish(job)
        self.assertNotRegex(done.stderr, "libfabric|weft:")
        self.assertIn("ok", done.stdout)
        sent: dict[str, int] = {}
        for _, transport, size, _ in map(str.split, traffic.read_text().splitlines()):
            sent[transport] = sent.get(transport, 0) + int(size)
        return sent

    def need_mpi4py(self) -> None:
        probe = [PYTHON, "-c", "import mpi4py"]
        if not os.path.exists(PYTHON) or subprocess.run(probe, timeout=60).returncode != 0:
            self.skipTest("mpi4py is not installed")

    def test_matched_receives_and_windows_on_one_host(self) -> None:
        for provider, transport in (("", "shm"), ("shm", "shm"), ("tcp", "tcp")):
            sent = self.healthy_job("near:2", 2, MPI_WORK, "matched", *WINDOWS, provider=provider)
            self.assertGreater(sent[transport], 8 << 20)

    def test_matched_receives_and_windows_on_two_hosts(self) -> None:
        # Each half moves over 8 MiB between the hosts.
        sent = self.healthy_job("near:2,far:1", 3, MPI_WORK, "matched", *WINDOWS)
        self.assertGreater(sent["tcp"], 16 << 20)

    def test_a_provider_may_be_named_to_open_mpi_too(self) -> None:
        if MPI == "mpich":
            self.skipTest("the parameter is Open MPI's")
        for name, provider in (("weft", ""), ("tcp", "tcp")):
            option = ("--mca", "opal_common_ofi_provider_include", name)
            self.assertTrue(self.healthy_job("near:2", 2, *option, MPI_WORK, "matched", provider=provider))

    def test_mpi4py(self) -> None:
        self.need_mpi4py()
        sent = self.healthy_job("near:1,far:1", 2, PYTHON, MPI4PY_WORK, "sends", "windows")
        self.assertGreater(sent["tcp"], 4 << 20)

    def test_mpi4py_futures_has_workers_on_another_host(self) -> None:
        self.need_mpi4py()
        # When it spawns across hosts, Open MPI 5's launcher reads past the end of a message, with or without
        # Weft, and now and then aborts. So there the workers are the job's own ranks.
        ranks, pool = (3, ("-m", "mpi4py.futures")) if MPI == "openmpi5" else (1, ())
        self.assertIn("tcp", self.healthy_job("near:1,far:2", ranks, PYTHON, *pool, MPI4PY_WORK, "futures"))

    def far_environment(self, *options: str, **environment: str) -> dict[str, str]:
        """The launcher is inside a script, which sets a variable of its own."""
        script = ("sh", "-c", 'export FI_LATE=late; "$@"', "script")
        job = self.start("weft", "run", *script, *launcher("far:1"), *options, "-n", 1, "env", MINE="mine",
                         FI_AWKWARD="a b;c='d', $e", FI_WEFT_AUTH_KEY="sesame==", **environment)
        done = self.finish(job)
        found = dict(line.partition("=")[::2] for line in done.stdout.splitlines())
        self.assertEqual(found["FI_AWKWARD"], "a b;c='d', $e")
        self.assertEqual(found["FI_WEFT_AUTH_KEY"], "sesame==")
        self.assertIn(f"libweft-mpi.so:{LIBRARY}", found["LD_PRELOAD"])
        self.assertNotIn("sesame", Path(os.environ["SSH_LOG"]).read_text())
        return found

    def test_settings_reach_the_other_host(self) -> None:
        self.assertEqual(self.far_environment()["FI_LATE"], "late")

    def test_the_users_variables_win_and_a_preload_is_joined(self) -> None:
        options = ("-x", "MINE", "-x", "FI_LATE=given", "-x", "LD_PRELOAD=libm.so.6")
        if MPI == "mpich":
            options = ("-genv", "FI_LATE", "given", "-genv", "LD_PRELOAD", "libm.so.6")
        found = self.far_environment(*options)
        self.assertEqual((found["MINE"], found["FI_LATE"]), ("mine", "given"))
        self.assertTrue(found["LD_PRELOAD"].startswith("libm.so.6:"))

    def test_open_mpis_other_lists_of_variables_still_work(self) -> None:
        if MPI == "mpich":
            self.skipTest("Hydra has none")
        tune = self.directory / "tune"
        tune.write_text("-x MINE\n-x FI_LATE=given\n")
        for found in (self.far_environment("--tune", str(tune)),
                      self.far_environment("--mca", "mca_base_env_list", "MINE;FI_LATE=given"),
                      self.far_environment(OMPI_MCA_mca_base_env_list="MINE;FI_LATE=given")):
            self.assertEqual((found["MINE"], found["FI_LATE"]), ("mine", "given"))
