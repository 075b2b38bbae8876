"""What `weft run` learns of ranks on the second host that with-far-host makes."""

import json
import select
import signal

from job.test_launch import MPI, launcher
from tool_case import TIME_LIMIT, ToolCase, program


class TwoHosts(ToolCase):
    def test_the_report_names_a_slow_rank_on_the_other_host(self) -> None:
        job = (*launcher("near:2,far:2"), "-n", 4, program(f"mpi_slow_rank_{MPI}"), 3)
        done = self.finish(self.start("weft", "run", "--trace", "/dev/stdout", *job))
        for line in (r"shm +4 ", r"tcp +4 ", "4 ranks on 2 hosts",
                     r"The others wait for rank 3 \(far, pid \d+\)",
                     r"shm for 2 pairs within a host, tcp for \d pairs between hosts"):
            self.assertRegex(done.stderr, line)
        self.assertIn("waits for rank 3", {event["name"] for event in json.loads(done.stdout)["traceEvents"]})

    def test_a_stall_is_explained_though_no_rank_is_on_this_host(self) -> None:
        job = self.start("weft", "run", "--explain-after", "1s", *launcher("far:2"), "-n", 2,
                         program(f"mpi_slow_rank_{MPI}"), 2)
        assert job.stderr
        self.assertTrue(select.select([job.stderr], [], [], TIME_LIMIT)[0])
        job.send_signal(signal.SIGINT)
        said = job.communicate(timeout=TIME_LIMIT)[1]
        self.assertRegex(said, r"^weft: the job has made no progress for 1 s.\nRanks 0-1 \(far\) wait for")
