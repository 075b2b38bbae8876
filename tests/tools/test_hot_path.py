"""Guards the small-message path by counting instructions, which a busy machine does not change."""

import re
import tempfile
from pathlib import Path

from tool_case import ToolCase, program

MESSAGES = 100_000
# For one fi_trecv, fi_tinject and fi_cq_read, with the loop round them. Lower it when the path gets shorter.
BUDGET = 1000


class HotPath(ToolCase):
    def test_eight_bytes_over_shared_memory(self) -> None:
        for provider in ("shm", "weft"):
            with self.subTest(provider), tempfile.TemporaryDirectory() as directory:
                profile = Path(directory) / "profile"
                self.output("valgrind", "--tool=callgrind", "--toggle-collect=counted_messages",
                            "--collect-bus=yes", f"--callgrind-out-file={profile}",
                            program("hot_path"), provider, MESSAGES)
                totals = re.search(r"^totals: (\d+) ?(\d*)", profile.read_text(), re.MULTILINE)
                assert totals
                instructions, locked = (int(total or 0) / MESSAGES for total in totals.groups())
                print(f"{provider}: {instructions:.0f} instructions a message, {locked:.3f} of them locked")
                self.assertGreater(instructions, BUDGET / 2, "nothing was counted, or the budget is stale")
                self.assertLessEqual(instructions, BUDGET)
                self.assertLess(locked, 0.1)
