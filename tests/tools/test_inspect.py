"""weft inspect and weft why, on a program that waits for messages that never come."""

import contextlib
import json
import os
import re
import resource
import signal
import socket
import time
from pathlib import Path
from typing import Any

from tool_case import Process, ToolCase, program


def child_of(parent: Process) -> int:
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"PPid:\t{parent.pid}\n".encode() in status.read_bytes():
                return int(status.parent.name)
    raise ProcessLookupError


class Inspect(ToolCase):
    def start_stuck(self, provider: str = "shm", manner: str = "computes") -> Process:
        stuck = self.start("stuck_program", provider, manner)
        self.await_line(stuck, "stuck")
        return stuck

    def as_nobody(self) -> tuple[str, ...]:
        # The capability lets the other user reach the build directory; it has no bearing on sockets.
        words = ("setpriv", "--reuid=65534", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
        if self.start(*words, "true").wait() != 0:
            self.skipTest("only root can act as another user")
        return words

    def all_of(self, snapshot: Any, name: str) -> list[Any]:
        """The entries of every list of that name, however deep."""
        if isinstance(snapshot, list):
            return [entry for item in snapshot for entry in self.all_of(item, name)]
        if isinstance(snapshot, dict):
            return [*snapshot.get(name, []), *self.all_of(list(snapshot.values()), name)]
        return []

    def test_shows_what_is_awaited(self) -> None:
        for provider, manner in (("shm", "computes"), ("tcp", "polls")):
            with self.subTest(provider):
                stuck = self.start_stuck(provider, manner)
                snapshot = json.loads(self.output("weft", "inspect", "--json", stuck.pid))
                self.assertEqual(snapshot["pid"], stuck.pid)
                self.assertEqual({peer["transport"] for peer in self.all_of(snapshot, "peers")}, {provider})
                for name, expected in (("posted_receives", [("0xa", 8)]),
                                       ("unexpected_messages", [("0xb", 16 << 20), ("0xc", 8)]),
                                       ("pending_sends", [("0xb", 16 << 20)])):
                    entries = self.all_of(snapshot, name)
                    self.assertEqual([(entry["tag"], entry["bytes"]) for entry in entries], expected)
                self.finish(stuck)

    def test_text(self) -> None:
        text = self.output("weft", "inspect", self.start_stuck().pid)
        self.assertRegex(text, r"posted_receives:\n +- .*tag=0xa")

    def test_says_what_new_connections_wait_for(self) -> None:
        if "undefined" in os.environ.get("SANITIZERS", ""):
            self.skipTest("UBSan needs a pipe to check an object's type")
        stuck = self.start_stuck("tcp", "polls")
        text = self.output("weft", "inspect", stuck.pid)
        self.assertNotIn("new_connections_wait_for", text)
        host, port = re.findall(r"address=fi_sockaddr_in://([\d.]+):(\d+)", text)[0]
        limit = max(map(int, os.listdir(f"/proc/{stuck.pid}/fd"))) + 8
        resource.prlimit(stuck.pid, resource.RLIMIT_NOFILE, (limit, limit))
        for _ in range(limit):
            self.addCleanup(socket.create_connection((host, int(port)), timeout=30).close)
        deadline = time.monotonic() + 30
        while "new_connections_wait_for: descriptors" not in text:
            self.assertLess(time.monotonic(), deadline)
            text = self.output("weft", "inspect", stuck.pid)

    def test_says_why_there_is_no_snapshot(self) -> None:
        self.assertIn("no process", self.complaint(1, "weft", "inspect", 2**31 - 1))
        self.assertIn("has not loaded a libfabric", self.complaint(1, "weft", "inspect", os.getpid()))
        stuck = self.start_stuck()
        stuck.send_signal(signal.SIGSTOP)
        os.waitpid(stuck.pid, os.WUNTRACED)
        self.assertIn("stopped", self.complaint(1, "weft", "inspect", stuck.pid))

    def test_a_wrong_number_leads_to_the_right_one(self) -> None:
        stuck = self.start_stuck()
        for wrong in (os.getpid(), 2**31 - 1):
            self.assertIn(f"on Weft: {stuck.pid} (stuck_program)",
                          self.complaint(1, "weft", "inspect", wrong))
        thread = max(set(os.listdir(f"/proc/{stuck.pid}/task")) - {str(stuck.pid)})
        self.assertIn(f"pid: {stuck.pid}\n", self.output("weft", "inspect", thread))
        stuck.kill()
        os.waitid(os.P_PID, stuck.pid, os.WEXITED | os.WNOWAIT)
        self.assertIn("has ended", self.complaint(1, "weft", "inspect", stuck.pid))

    def test_covers_this_host(self) -> None:
        self.assertEqual(json.loads(self.output("weft", "inspect", "--json")), [])
        running, stopped = self.start_stuck(), self.start_stuck()
        stopped.send_signal(signal.SIGSTOP)
        os.waitpid(stopped.pid, os.WUNTRACED)
        table = self.output("weft", "inspect")
        self.assertRegex(table, rf"{running.pid} stuck_program +- +\d +1 +1 +2\n")
        self.assertRegex(table, rf"{stopped.pid} stuck_program +- stopped\n")
        snapshots = json.loads(self.output("weft", "inspect", "--json"))
        self.assertEqual({snapshot["pid"]: snapshot.get("state") for snapshot in snapshots},
                         {running.pid: None, stopped.pid: "stopped"})

    def test_sees_into_containers_that_share_a_network(self) -> None:
        inner_pids = []
        for _ in range(2):
            container = self.start("unshare", "--pid", "--mount-proc", "--kill-child",
                                   program("stuck_program"), "tcp", "computes")
            self.await_line(container, "stuck")
            inner_pids.append(child_of(container))
        snapshots = json.loads(self.output("weft", "inspect", "--json"))
        self.assertEqual({each["pid"]: each["pid_in_namespace"] for each in snapshots},
                         dict.fromkeys(inner_pids, 1))
        self.assertIn(f"pid: {inner_pids[1]}\n", self.output("weft", "inspect", inner_pids[1]))
        self.assertIn(f"{inner_pids[0]} (stuck_program)", self.complaint(1, "weft", "inspect", os.getpid()))

    def test_follows_a_process_into_its_network_if_it_may(self) -> None:
        powerless = ("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all")
        stuck = self.start(*powerless, program("stuck_program"), "shm", "computes")
        self.await_line(stuck, "stuck")
        inspect = (program("weft"), "inspect", stuck.pid)
        self.assertIn("posted_receives", self.output("unshare", "--net", *inspect))
        complaint = self.complaint(1, "unshare", "--net", *powerless, *inspect)
        self.assertIn("another network namespace", complaint)

    def test_why_explains_a_program_without_mpi(self) -> None:
        self.assertIn("no process of yours", self.complaint(1, "weft", "why"))
        stuck = self.start_stuck("tcp", "polls")
        self.start_stuck()
        self.assertIn(f"pid {stuck.pid}: stuck_program", self.complaint(1, "weft", "why"))
        deadline = time.monotonic() + 60
        while "waits to send tag 0xb (16 MiB)" not in (text := self.output("weft", "why", stuck.pid)):
            self.assertLess(time.monotonic(), deadline, text)

    def test_root_may_ask_anyone(self) -> None:
        stuck = self.start(*self.as_nobody(), program("stuck_program"), "tcp", "computes",
                           ASAN_OPTIONS="detect_leaks=0")
        self.await_line(stuck, "stuck")
        self.assertIn("posted_receives", self.output("weft", "inspect", stuck.pid))

    def test_refuses_another_user(self) -> None:
        done = self.finish(self.start(*self.as_nobody(), program("weft"), "inspect", self.start_stuck().pid,
                                      ASAN_OPTIONS="detect_leaks=0"), 1)
        self.assertEqual(done.stdout, "")
        self.assertIn("only its own user", done.stderr)
