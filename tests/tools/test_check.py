"""The command line of weft check. Its runner and scenarios are tested with the conformance suite."""

import os
import shlex
import signal
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tool_case import ToolCase, program


class Check(ToolCase):
    def setUp(self) -> None:
        self.results = Path(self.enterContext(tempfile.TemporaryDirectory())) / "it's $HOME.xml"

    def cases(self) -> list[ElementTree.Element]:
        return list(ElementTree.parse(self.results).iter("testcase"))

    def test_runs_what_is_selected_and_writes_results(self) -> None:
        first, second = self.output("weft", "check", "--list", "-f", "tagged").splitlines()[:2]
        words = ["check", "-p", "shm", "-f", f"{first}, {second}", "-x", second, "--junit", str(self.results)]
        self.output("weft", *words)
        ran, = (case for case in self.cases() if case.find("skipped") is None)
        self.assertTrue(first.endswith(ran.attrib["name"]))
        command = ran.findtext("system-out", "").split("side 0: ")[1].split(" (exit")[0]
        self.assertEqual(shlex.split(command), ["weft", *words])

    def test_says_at_once_why_no_case_could_run(self) -> None:
        for options, words in (("-p tpc", 'did you mean "tcp"'), ("--library /nowhere", "/nowhere"),
                               (f"--library {__file__}", "ELF"), ("--listen -p tpc", "tpc"),
                               ("-p tcp --address 10.77.0.9", "offers 10.77.0.1")):
            done = self.finish(self.start("weft", "check", *options.split()), 2)
            self.assertIn(words, done.stderr)
            self.assertEqual(done.stdout, "")

    def test_an_interrupted_run_keeps_its_results(self) -> None:
        # The terminal signals every process, and a job's time limit perhaps only the first.
        for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)):
            run = self.start("setsid", "env", "--default-signal", program("weft"), "check", "-p", "shm", "-v",
                             "-f", "tagged/peek*", "--repeat", "0", "--junit", self.results)
            self.await_line(run, "passed")
            send(run.pid, number)
            done = self.finish(run, -number)
            self.assertRegex(done.stdout, r"\d+ passed, 0 failed")
            self.assertIn("weft check: interrupted", done.stderr)
            self.assertEqual([case for case in self.cases() if case.find("failure") is not None], [])

    def test_two_hosts_on_a_free_port(self) -> None:
        server = self.start("weft", "check", "--listen", "--port", "0")
        port = self.await_line(server, "listening").split()[-1]
        self.assertIn("1 passed",
                      self.output("weft", "check", "-p", "tcp", "-f", "tagged/peek", "--port", port,
                                  "10.77.0.1"))
        self.finish(server)
