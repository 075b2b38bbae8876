"""The command line of weft check. Its runner and scenarios are tested with the conformance suite."""

import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tool_case import ToolCase


class Check(ToolCase):
    def test_runs_what_is_selected_and_writes_results(self) -> None:
        first, second = self.output("weft", "check", "--list", "-f", "tagged").splitlines()[:2]
        results = Path(self.enterContext(tempfile.TemporaryDirectory())) / "results.xml"
        self.output("weft", "check", "-p", "shm", "-f", f"{first},{second}", "-x", second, "--junit", results)
        ran = [case for case in ElementTree.parse(results).iter("testcase") if case.find("skipped") is None]
        self.assertEqual(len(ran), 1)
        self.assertTrue(first.endswith(ran[0].attrib["name"]))
