"""scripts/check-layers, on small trees that each break one rule."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check-layers"


def includes(*headers: str) -> str:
    return "".join(f"#include {name}\n" if name[0] == "<" else f'#include "{name}"\n' for name in headers)


class CheckLayers(unittest.TestCase):
    def faults(self, files: dict[str, str]) -> list[str]:
        with tempfile.TemporaryDirectory() as project:
            root = Path(project, "src")
            for name, text in files.items():
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                Path(root, name).write_text(text)
            result = subprocess.run([sys.executable, str(SCRIPT), project], capture_output=True, text=True,
                                    timeout=60)
        self.assertEqual(result.returncode, 1 if result.stderr else 0)
        return result.stderr.splitlines()

    def expect(self, files: dict[str, str], words: str) -> None:
        found = self.faults(files)
        self.assertEqual(len(found), 1, found)
        self.assertIn(words, found[0])

    def test_a_tree_that_keeps_the_rules_passes(self) -> None:
        self.assertEqual([], self.faults({
            "base/os/file.cpp": includes("base/os/file.h", "base/bytes.h", "<unistd.h>") + "int a = O_EXCL;",
            "transport/tcp/socket_linux.cpp": includes("transport/tcp/socket.h", "<sys/socket.h>"),
            "transport/verbs/hub.h": includes("<infiniband/verbs.h>"),
            "engine/tx/send.h": includes("engine/wire/frames.h", "<vector>", "<rdma/fabric.h>")
            + 'auto a = "getpid";  // AF_INET\nvoid Link::send(int flags = FI_MSG_PREFIX);',
        }))

    def test_a_layer_may_not_include_a_higher_one(self) -> None:
        for header in ("runtime/worker.h", "<runtime/worker.h>"):
            self.expect({"engine/tx/a.h": includes(header)}, "engine/tx may not include runtime")

    def test_a_folder_may_not_include_a_higher_one(self) -> None:
        self.expect({"engine/rx/a.h": includes("engine/tx/b.h")}, "engine/rx may not include engine/tx")
        self.expect({"base/a.h": includes("base/os/b.h")}, "base may not include base/os")

    def test_the_order_cannot_be_evaded(self) -> None:
        self.expect({"base/a.h": includes("base/../api/b.h")}, "write includes from src/")
        self.expect({"base/a.h": includes("b.h")}, "write includes from src/")
        self.expect({"engine/other/a.h": ""}, "no place in the order")
        self.expect({}, "holds no sources")

    def test_units_may_not_form_a_cycle(self) -> None:
        self.expect({"transport/a_linux.cpp": includes("transport/b.h"),
                     "transport/b.cpp": includes("transport/c.h"),
                     "transport/c.h": includes("transport/a.h")}, "include cycle")

    def test_system_headers_stay_in_their_files(self) -> None:
        for name in ("base/net/a.h", "transport/tcp/a.cpp", "engine/tx/a_linux.cpp", "api/a.h"):
            self.expect({name: includes("<unistd.h>")}, "a system header")
        self.expect({"transport/tcp/a.h": includes("<rdma/rdma_cma.h>")}, "a system header")

    def test_system_names_stay_in_their_files(self) -> None:
        for code in ("int a = 1'000 + EPOLLIN + 1'000;", "sockaddr_in a;", "int a = getpid();", "::send(a);"):
            self.expect({"runtime/a.cpp": code}, "a system name")

    def test_the_engine_does_not_ask_which_system_this_is(self) -> None:
        self.expect({"engine/tx/a.h": "#ifdef _WIN32"}, "a test for a system")
        self.expect({"runtime/a_windows.cpp": "HANDLE a;"}, "a system name")

    def test_a_folder_holds_about_a_dozen_units(self) -> None:
        full = {f"base/u{number}.{ending}": "" for number in range(13) for ending in ("h", "cpp")}
        self.assertEqual([], self.faults(full))
        self.expect(full | {"base/more.h": ""}, "base: holds 14 units")
        for tree in ("tools", "tests"):
            self.expect(full | {f"../{tree}/a/u{number}.py": "" for number in range(14)}, f"{tree}/a: holds")
