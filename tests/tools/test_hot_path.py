"""Guards the small-message path by counting instructions, which a busy machine does not change."""

import re
import tempfile
from pathlib import Path

from tool_case import ToolCase, program

OPERATIONS = 40_000


class HotPath(ToolCase):
    def assert_costs(self, provider: str, pattern: str, budget: int) -> None:
        """The budget covers both sides and the loop round them. Lower it when the path gets shorter."""
        with tempfile.TemporaryDirectory() as directory:
            profile = Path(directory) / "profile"
            self.output("valgrind", "--tool=callgrind", "--toggle-collect=counted_operations",
                        "--collect-bus=yes", f"--callgrind-out-file={profile}",
                        program("hot_path"), provider, pattern, OPERATIONS)
            totals = re.search(r"^totals: (\d+) ?(\d*)", profile.read_text(), re.MULTILINE)
        assert totals
        instructions, locked = (int(total or 0) / OPERATIONS for total in totals.groups())
        print(f"{provider} {pattern}: {instructions:.0f} instructions each, {locked:.3f} of them locked")
        self.assertGreater(instructions, budget * 0.75, "nothing was counted, or the budget is stale")
        self.assertLessEqual(instructions, budget)
        self.assertLess(locked, 0.1)

    def test_one_message_at_a_time(self) -> None:
        for provider in ("shm", "weft"):
            with self.subTest(provider):
                self.assert_costs(provider, "single", 840)

    def test_windows_of_messages(self) -> None:
        self.assert_costs("shm", "window", 550)

    def test_windows_of_injected_writes(self) -> None:
        self.assert_costs("shm", "writes", 500)
