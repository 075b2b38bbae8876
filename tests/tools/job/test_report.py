"""weft run --report, --html and --trace, on real jobs."""

import json
import os
import signal
import stat
import tempfile
import time
from pathlib import Path

from tool_case import TIME_LIMIT, ToolCase, program

# Opens two endpoints and ends with its input.
STUCK = (program("stuck_program"), "tcp", "computes")


class Report(ToolCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.page = self.directory / "page.html"
        self.trace = self.directory / "trace.json"

    def test_a_programs_name_stays_text(self) -> None:
        name = r"""$'<b>"x\n\\<\e[2J\xff'"""
        said = self.complaint(0, "weft", "run", "--html", self.page, "--trace", self.trace, "bash", "-c",
                              f'exec -a {name} "$@"', "bash", *STUCK)
        shown = r'<b>"x\x0a\<\x1b[2J\xff'
        self.assertIn(f"weft: {shown}: 1 process on 1 host", said)
        self.assertIn(f"weft: wrote {self.page}\n", said)
        self.assertNotIn("<b>", self.page.read_text(encoding="ascii"))
        self.assertIn("<h1>&#60;b&#62;&#34;x", self.page.read_text())
        events = json.loads(self.trace.read_text(encoding="ascii"))["traceEvents"]
        self.assertIn(shown, events[0]["args"]["name"])

    def test_a_path_that_cannot_be_written_is_refused_before_the_job_starts(self) -> None:
        started = self.directory / "started"
        for path in (self.directory / "missing/page", self.directory, "/proc/page", "", f"{self.page}/"):
            for option in ("--html", "--trace"):
                said = self.complaint(1, "weft", "run", option, path, "touch", started)
                self.assertIn(f"cannot write {path}", said)
        self.assertIn("same file", self.complaint(1, "weft", "run", "--html", self.page, "--trace",
                                                  f"{self.directory}/./page.html", "touch", started))
        self.assertEqual(os.listdir(self.directory), [])

    def test_a_file_is_replaced_only_by_a_whole_report(self) -> None:
        self.page.write_text("earlier")
        self.page.chmod(0o640)
        link = self.directory / "link"
        link.symlink_to(self.page)
        self.assertIn("bypassed Weft", self.complaint(0, "weft", "run", "--html", link, "true"))
        self.complaint(127, "weft", "run", "--html", link, "nonesuch")
        no_room = ("sh", "-c", 'prlimit --fsize=100 --pid=$PPID; exec "$@"', "sh")
        self.assertIn("File too large", self.complaint(1, "weft", "run", "--html", link, *no_room, *STUCK))
        self.assertEqual(self.page.read_text(), "earlier")

        self.complaint(0, "weft", "run", "--html", link, *STUCK)
        self.assertIn("</html>", self.page.read_text())
        self.assertEqual(stat.S_IMODE(self.page.stat().st_mode), 0o640)
        self.assertEqual(sorted(os.listdir(self.directory)), ["link", "page.html"])

    def test_a_report_may_go_to_a_pipe(self) -> None:
        printed = self.output("weft", "run", "--html", "/dev/stdout", *STUCK)
        self.assertRegex(printed, "(?s)^stuck\n<!DOCTYPE.*</html>\n$")

    def test_a_killed_process_is_not_taken_for_one_that_bypassed_weft(self) -> None:
        # Nothing shows when the process has announced itself, so the time until its death grows until it has.
        for lifetime in (0.2, 1, 5):
            job = self.start("weft", "run", "--report", "sh", "-c", 'echo pid $$; exec "$@"', "sh", *STUCK)
            pid = int(self.await_line(job, "pid").split()[1])
            self.await_line(job, "stuck")
            time.sleep(lifetime)
            os.kill(pid, signal.SIGKILL)
            if "bypassed" not in (said := self.finish(job, -signal.SIGKILL).stderr):
                break
        self.assertRegex(said, f"Pid {pid} .* used Weft and did not report: killed")
        self.assertNotIn("bypassed", said)

    def test_a_job_that_sigterm_ends_still_has_counts(self) -> None:
        job = self.start("weft", "run", "--report", *STUCK)
        self.await_line(job, "stuck")
        job.terminate()
        job.wait(TIME_LIMIT)
        said = self.finish(job, -signal.SIGTERM).stderr
        self.assertRegex(said, r"the counts end at SIGTERM.\n +messages +3,")

    def test_behind_a_launcher_it_says_that_it_saw_one_rank(self) -> None:
        said = self.complaint(0, "weft", "run", "--report", *STUCK, SLURM_JOB_ID="7", SLURM_STEP_ID="0",
                              SLURM_STEP_NUM_TASKS="4", SLURM_PROCID="0")
        self.assertIn("rank 0 alone", said)
        self.assertNotIn("Nothing came", said)
