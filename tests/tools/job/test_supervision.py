"""weft run stays between its caller and its command. Neither may notice, unless the job stalls."""

import os
import pty
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from tool_case import TIME_LIMIT, Process, ToolCase, program

# Prints each signal that it gets, and ends on SIGUSR2.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGRTMIN, signal.SIGWINCH}
signal.signal(signal.SIGTSTP, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("started", os.getpid(), flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGUSR2:
    print("got", int(got), flush=True)
"""
STUCK = program("stuck_program")
AS_RANK = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}


def state_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


class SupervisionCase(ToolCase):
    def await_that(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIME_LIMIT
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def start_group(self, *command: str) -> Process:
        job = subprocess.Popen([program("weft"), "run", *command], process_group=0, text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job


class Transparency(SupervisionCase):
    def start_listener(self) -> tuple[Process, int]:
        job = self.start_group(sys.executable, "-c", LISTENER)
        return job, int(self.await_line(job, "started").split()[1])

    def test_each_signal_arrives_once_whether_sent_to_the_process_or_its_group(self) -> None:
        job, _ = self.start_listener()
        for send in (os.killpg, os.kill):
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGWINCH):
                send(job.pid, number)
                self.assertEqual(self.await_line(job, "got"), f"got {number}\n")
                # It is taken after any copy of the other, since it has a higher number.
                job.send_signal(signal.SIGRTMIN)
                self.assertEqual(self.await_line(job, "got"), f"got {signal.SIGRTMIN}\n")
        job.send_signal(signal.SIGUSR2)
        done = self.finish(job)
        self.assertEqual(done.stdout + done.stderr, "")

    def test_only_weft_run_itself_is_found_by_its_name(self) -> None:
        job, _ = self.start_listener()
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children")
        if not children.exists():
            self.skipTest("this kernel does not list a process's children")
        witness = Path("/proc", children.read_text().split()[0])
        for name in ("cmdline", "comm"):
            self.await_that(lambda: "weft" not in (witness / name).read_text())

    def test_sigkill_reaches_the_command(self) -> None:
        job, command = self.start_listener()
        job.kill()
        self.finish(job, -signal.SIGKILL)
        self.await_that(lambda: state_of(command) == "Z")

    def test_it_ends_by_the_commands_signal(self) -> None:
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGPIPE, signal.SIGKILL):
            self.assertEqual(self.complaint(-number, "weft", "run", "sh", "-c", f"kill -{number} $$"), "")

    def test_it_stops_and_continues_with_the_command(self) -> None:
        job, command = self.start_listener()
        for send in (os.killpg, os.kill):
            send(job.pid, signal.SIGTSTP)
            self.await_that(lambda: state_of(job.pid) == state_of(command) == "T")
            send(job.pid, signal.SIGCONT)
            self.await_that(lambda: "T" not in (state_of(job.pid), state_of(command)))
        # Whoever stops the command alone will continue it alone.
        os.kill(command, signal.SIGSTOP)
        self.await_that(lambda: state_of(command) == "T")
        job.send_signal(signal.SIGUSR2)
        os.kill(command, signal.SIGCONT)
        self.finish(job)

    def test_the_command_inherits_what_it_would_without_us(self) -> None:
        script = ('trap "" HUP; ulimit -Sn 100; exec 7</dev/null; '
                  'exec env --ignore-signal=CHLD --block-signal=USR1 "$@" '
                  'grep -hE "^Sig(Blk|Ign)|open files" /proc/self/status /proc/self/limits')
        for probe in (script, 'exec 7</dev/null <&-; exec "$@" ls /proc/self/fd'):
            expected = self.output("sh", "-c", probe, "sh")
            for option in ("--", "--report"):
                found = self.output("sh", "-c", probe, "sh", program("weft"), "run", option)
                self.assertEqual(found, expected)

    def test_a_pipe_ends_when_the_command_closes_it(self) -> None:
        job = self.start("weft", "run", "sh", "-c", "echo last; exec >&-; read status; exit $status")
        assert job.stdin and job.stdout
        self.assertEqual(job.stdout.readline(), "last\n")
        self.assertTrue(select.select([job.stdout], [], [], TIME_LIMIT)[0])
        self.assertEqual(job.stdout.read(), "")
        print(3, file=job.stdin, flush=True)
        self.assertEqual(job.wait(TIME_LIMIT), 3)

    def test_a_signal_for_the_commands_parent_reaches_ours(self) -> None:
        script = 'trap "echo ready" USR1; "$0" run sh -c \'kill -USR1 $PPID\''
        self.assertEqual(self.output("sh", "-c", script, program("weft")), "ready\n")

    def test_the_terminal_is_the_commands(self) -> None:
        ours, theirs = pty.openpty()
        terminal = self.enterContext(open(ours, "r+b", buffering=0))
        command = f"print('read', input(), flush=True)\n{LISTENER}"
        job = subprocess.Popen(["setsid", "--ctty", program("weft"), "run", sys.executable, "-c", command],
                               stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        os.close(theirs)
        self.enterContext(job)
        self.addCleanup(job.kill)
        terminal.write(b"this\n")
        self.assertEqual(self.await_line(job, "read"), "read this\n")
        self.await_line(job, "started")
        terminal.write(b"\x03")
        self.assertEqual(self.await_line(job, "got"), f"got {signal.SIGINT}\n")
        job.send_signal(signal.SIGUSR2)
        self.assertEqual(self.finish(job).stdout, "")

    def start_on_terminal(self, *command: str) -> tuple[Process, BinaryIO]:
        ours, theirs = pty.openpty()
        terminal = self.enterContext(open(ours, "r+b", buffering=0))
        job = subprocess.Popen(["setsid", "--ctty", program("weft"), "run", *command],
                               stdin=theirs, stdout=theirs, stderr=subprocess.PIPE, text=True)
        os.close(theirs)
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job, terminal

    def test_a_command_that_leads_a_group_of_its_own_gets_the_terminal(self) -> None:
        job, terminal = self.start_on_terminal("timeout", "60", "sh", "-c", "read status; exit $status")
        terminal.write(b"3\n")
        self.assertEqual(job.wait(TIME_LIMIT), 3)

    def test_on_a_terminal_too_it_stays_running_while_the_command_alone_is_stopped(self) -> None:
        job, terminal = self.start_on_terminal("sh", "-c", "echo $$; kill -STOP $$; exit 3")
        command = int(terminal.readline())
        self.await_that(lambda: state_of(command) == "T")
        os.kill(command, signal.SIGCONT)
        self.assertEqual(job.wait(TIME_LIMIT), 3)

    def test_a_report_that_cannot_be_taken_does_not_keep_the_command_from_running(self) -> None:
        said = self.complaint(3, "unshare", "--net", program("weft"), "run", "--report", "sh", "-c", "exit 3")
        self.assertIn("the ranks cannot report", said)

    def test_it_becomes_the_command_when_it_has_nothing_to_do(self) -> None:
        for option, environment in (("--no-explain", AS_RANK), ("--report", AS_RANK | {"SLURM_PROCID": "1"})):
            job = self.start("weft", "run", option, "sh", "-c", "echo $$", **environment)
            done = self.finish(job)
            self.assertEqual((done.stdout, done.stderr), (f"{job.pid}\n", ""))

    def test_ranks_count_only_for_a_report(self) -> None:
        show = ("sh", "-c", "echo ${FI_WEFT_REPORT_TO:+told} ${FI_WEFT_REPORT_COUNTS-}")
        for option, expected in (("--", ""), ("--explain-after=1h", "told 0"), ("--report", "told 1")):
            self.assertEqual(self.output("weft", "run", option, *show).strip(), expected)


class Stalls(SupervisionCase):
    def start_stuck(self, *options: str) -> Process:
        job = self.start_group(*options, STUCK, "tcp", "polls")
        self.await_line(job, "stuck")
        return job

    def test_a_stall_is_explained_and_the_job_goes_on(self) -> None:
        job = self.start_stuck("--explain-after", "200ms")
        assert job.stderr
        self.assertTrue(select.select([job.stderr], [], [], TIME_LIMIT)[0])
        said = self.finish(job).stderr
        self.assertRegex(said, "(?s)^weft: the job has made no progress for 200 ms.\n.*tag 0xb")

    def test_sigterm_waits_for_the_explanation(self) -> None:
        job = self.start_stuck()
        job.terminate()
        job.wait(TIME_LIMIT)
        self.assertRegex(self.finish(job, -signal.SIGTERM).stderr, "(?s)^weft: SIGTERM.*tag 0xb")

    def test_a_job_that_gets_sigterm_together_with_us_is_explained_too(self) -> None:
        # Nothing shows when the stall has been noticed, so the limit grows until it has.
        for limit in (3, 6, 12, 24):
            job = self.start("timeout", limit, program("weft"), "run", STUCK, "tcp", "polls")
            job.wait(TIME_LIMIT)
            if said := self.finish(job, 124).stderr:
                break
        self.assertRegex(said, "(?s)^weft: SIGTERM. The job had stalled.*tag 0xb")
