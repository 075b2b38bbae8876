"""weft top and weft metrics, on a running process."""

import os
import pty
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tool_case import LIBRARY, TIME_LIMIT, Process, ToolCase, program

AS_RANK = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"}


class Monitor(ToolCase):
    def start_stuck(self) -> Process:
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), '<b>"x')
        shutil.copy(program("stuck_program"), path)
        job = self.start(str(path), "tcp", "computes", LD_LIBRARY_PATH=str(LIBRARY.parent), **AS_RANK)
        self.await_line(job, "stuck")
        return job

    def test_metrics_are_by_job_and_rank(self) -> None:
        self.assertRegex(self.output("weft", "metrics"), r"\nweft_processes 0\n$")
        job = self.start_stuck()
        labels = rf'job="7.0",rank="0",pid="{job.pid}",program="<b>\"x"'
        text = self.output("weft", "metrics")
        self.assertIn(f"\nweft_unmatched_messages{{{labels}}} 2\n", text)
        self.assertIn(f'\nweft_sent_bytes_total{{{labels},transport="tcp"}} ', text)

    def test_top_prints_one_table_when_not_on_a_terminal(self) -> None:
        job = self.start_stuck()
        table = self.output("weft", "top", "--interval", "200ms")
        self.assertRegex(table, '^<b>"x: 1 rank on 1 host')
        self.assertRegex(table, rf'\n +0 \S+ +{job.pid} computing .* 1 +\d+ +2\n$')
        self.assertNotIn("\x1b", table)

    def test_top_follows_a_job_to_its_end(self) -> None:
        job = self.start_stuck()
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        command = [program("weft"), "top", "--interval=100ms", str(job.pid)]
        top = self.enterContext(subprocess.Popen(command, stdout=theirs))
        self.addCleanup(top.kill)
        shown = b""
        deadline = time.monotonic() + TIME_LIMIT

        def await_text(text: bytes, times: int) -> None:
            nonlocal shown
            while shown.count(text) < times:
                self.assertLess(time.monotonic(), deadline, shown[-1000:])
                self.assertTrue(select.select([ours], [], [], TIME_LIMIT)[0], shown)
                shown += os.read(ours, 4096)

        await_text(b"1 rank on 1 host", 3)
        self.finish(job)
        await_text(b"The job has ended.", 1)
        self.assertEqual(top.wait(TIME_LIMIT), 0)
