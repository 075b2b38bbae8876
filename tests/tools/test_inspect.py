"""weft inspect, on a program that waits for messages that never come."""

import json
import os
import re
import resource
import signal
import socket
import time
from typing import Any

from tool_case import Process, ToolCase, program


class Inspect(ToolCase):
    def start_stuck(self, provider: str = "shm", manner: str = "computes") -> Process:
        stuck = self.start("stuck_program", provider, manner)
        self.await_line(stuck, "stuck")
        return stuck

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
        self.assertIn("nsenter", self.complaint(1, "unshare", "--net", program("weft"), "inspect", stuck.pid))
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

    def test_refuses_another_user(self) -> None:
        # The capability lets the other user reach the build directory; it has no bearing on sockets.
        as_nobody = ("setpriv", "--reuid=65534",
                     "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
        if self.start(*as_nobody, "true").wait() != 0:
            self.skipTest("only root can act as another user")
        done = self.finish(self.start(*as_nobody, program("weft"), "inspect", self.start_stuck().pid,
                                      ASAN_OPTIONS="detect_leaks=0"), 1)
        self.assertEqual(done.stdout, "")
        self.assertIn("only its own user", done.stderr)
