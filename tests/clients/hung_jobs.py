"""weft why, on the programs of mpi_hang.c with 8 ranks on two hosts.

    in-own-network with-far-host python3 hung_jobs.py WEFT openmpi|mpich LAUNCHER PROGRAM [MISTAKE...]

Without a MISTAKE it takes the usual ones; "all" takes every one.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

RANKS = 8
TIME_LIMIT = 60


class Answer(NamedTuple):
    cause: str
    suspects: list[int]
    text: str


USUAL = {
    "tag_mismatch": Answer("tag_mismatch", [2, 5],
                           r"rank 5 \(far, pid \d+\), which waits to receive tag 7 from rank 2.*\n.* tag 8"),
    "wrong_source": Answer("wrong_source", [2, 5], r"tag 7 from rank 3.*\n.* from rank 2 \(near, pid \d+\)"),
    "skipped_allreduce": Answer("collective_mismatch", [2],
                                r"^7 ranks wait in MPI_Allreduce on MPI_COMM_WORLD, for .*\n"
                                r"They wait for rank 2 \(near, pid \d+\), which is in MPI_Barrier\.\n"),
    "head_to_head": Answer("send_cycle", [2, 5], r"waits to send tag 7 \(8 MiB\) to rank 5"),
    "cycle": Answer("cycle", [1, 4, 6], r"rank 6 \(far, pid \d+\) waits to receive tag 7 from rank 1"),
    "stopped": Answer("stopped", [5], r"^7 ranks wait in MPI_Allreduce.*\nThey wait for rank 5 .* stopped"),
    "spins": Answer("computing", [5], r"^7 ranks wait in MPI_Allreduce.*\nThey wait for rank 5 .* computing"),
}
RARER = {
    "wrong_destination": Answer("wrong_destination", [2, 5], "to rank 4 instead"),
    "wrong_communicator": Answer("wrong_communicator", [2, 5], r"tag 7 on communicator \d+"),
    "skipped_alltoall": Answer("collective_mismatch", [2], "skipped MPI_Alltoall"),
    "skipped_bcast": Answer("collective_mismatch", [2], "skipped MPI_Bcast"),
    "skipped_reduce": Answer("collective_mismatch", [2], "skipped MPI_Reduce"),
    "skipped_in_half": Answer("collective_mismatch", [2], r"3 ranks wait in MPI_Allreduce on communicator"),
    "skipped_iallreduce": Answer("collective_mismatch", [2], "skipped a nonblocking collective"),
    "synchronous_sends": Answer("send_cycle", [2, 5], "in a synchronous send of tag 7 to rank 5"),
    "any_source": Answer("unmatched_receive", [5], "tag 7 from any rank"),
    "probe": Answer("tag_mismatch", [2, 5], "in a probe for tag 7 from rank 2"),
    "waitall": Answer("unmatched_receive", [2, 3], "is in MPI_Barrier. Either it has left out that send"),
    "sleeps": Answer("sleeping", [5], "asleep"),
    "early_finalize": Answer("idle|gone", [2], "MPI_Finalize"),
}

LAUNCH = {
    "openmpi": ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--host", "near:4,far:4",
                "--mca", "mpi_yield_when_idle", "1", "-x", "LD_PRELOAD"],
    "mpich": ["-hosts", "near:4,far:4"],
}


class Job(NamedTuple):
    launcher: int
    pids: dict[int, int]


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Job]:
    """From when every rank is about to make its mistake."""
    pids: dict[int, int] = {}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            assert launcher.stdout
            while len(pids) < RANKS:
                line = launcher.stdout.readline()
                assert line, "the job has ended"
                pids |= {int(rank): int(pid) for rank, pid in re.findall(r"rank (\d+) is (\d+)", line)}
            yield Job(launcher.pid, pids)
        finally:
            launcher.kill()
            for pid in pids.values():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def ask(weft: str, *pid: int) -> Any:
    done = subprocess.run([weft, "why", "--json", *map(str, pid)], stdout=subprocess.PIPE, timeout=TIME_LIMIT)
    return json.loads(done.stdout) if done.returncode == 0 else {"findings": [], "text": "", "verdict": ""}


def is_right(answer: Any, expected: Answer, job: Job) -> bool:
    if len(answer["findings"]) != 1:
        return False
    finding = answer["findings"][0]
    return bool(re.fullmatch(expected.cause, finding["cause"]) and re.search(expected.text, answer["text"])
                and [suspect.get("rank") for suspect in finding["suspects"]] == expected.suspects
                and all(suspect.get("pid", job.pids[suspect["rank"]]) == job.pids[suspect["rank"]]
                        for suspect in finding["suspects"]))


def await_answer(weft: str, job: Job, expected: Answer, *pid: int) -> Any:
    """On a busy host, the ranks take a while to get as far as they can."""
    deadline = time.monotonic() + TIME_LIMIT
    while not is_right(answer := ask(weft, *pid), expected, job):
        assert time.monotonic() < deadline, f"expected {expected}, and got:\n{json.dumps(answer, indent=1)}"
        print(f"not yet:\n{answer['text']}", flush=True)
    return answer


def main(weft: str, mpi: str, launcher: str, program: str, *mistakes: str) -> None:
    answers = USUAL | RARER
    if mistakes in ((), ("all",)):
        mistakes = (*(answers if mistakes else USUAL), "none")
    for turn, mistake in enumerate(mistakes):
        command = [weft, "run", "--", launcher, *LAUNCH[mpi], "-n", str(RANKS), program]
        with running([*command, "sleeps" if mistake == "stopped" else mistake]) as job:
            # Had it stopped itself, others might not have got out of MPI_Init.
            if mistake == "stopped":
                os.kill(job.pids[5], signal.SIGSTOP)
            if mistake == "none":
                answer = ask(weft, job.launcher)
                assert (answer["verdict"], answer["findings"]) == ("running", []), answer
            else:
                ways_to_name_the_job = [(), (job.launcher,), (job.pids[3],), (job.pids[7],)]
                answer = await_answer(weft, job, answers[mistake], *ways_to_name_the_job[turn % 4])
            print(f"== {mistake}\n{answer['text']}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
