"""weft env, and the files of settings."""

import shutil
import tempfile
from pathlib import Path

from tool_case import BUILD, LIBRARY, ToolCase, program

AWKWARD = "tcp;ofi_rxm 'a' \"b\" $c `d` !e \\f [g] {h"
MODULES = Path("/usr/share/modules/init/sh")


def variables(listing: str) -> dict[str, str]:
    ours = ("LD_PRELOAD", "FI_", "OMPI_", "PMIX_", "MPIR_", "I_MPI_")
    return dict(line.split("=", 1) for line in listing.splitlines() if line.startswith(ours))


class Env(ToolCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.expected = variables(self.output("weft", "run", "-p", AWKWARD, "env"))
        self.assertEqual(self.expected["FI_PROVIDER"], AWKWARD)

    def printed(self, form: str, **environment: str) -> Path:
        path = self.directory / form
        path.write_text(self.output("weft", "env", "-p", AWKWARD, "--format", form, **environment))
        return path

    def test_sh_gets_what_weft_run_sets_however_often_it_asks(self) -> None:
        script = 'eval "$("$0" env -p "$1")"; eval "$("$0" env -p "$1")"; env'
        self.assertEqual(variables(self.output("sh", "-c", script, program("weft"), AWKWARD)), self.expected)

    def test_csh_does_too(self) -> None:
        if not shutil.which("tcsh"):
            self.skipTest("tcsh is not installed")
        path = self.printed("csh")
        for statement in (f"source {path}", f'eval "`cat {path}`"'):
            self.assertEqual(variables(self.output("tcsh", "-fc", f"{statement}; env")), self.expected)

    def test_a_module_respects_its_user_and_not_its_maker(self) -> None:
        if not MODULES.exists():
            self.skipTest("Environment Modules is not installed")
        path = self.printed("module", LD_PRELOAD="libm.so.6", OMPI_MCA_mtl="psm2")
        load = f". {MODULES}; module load {path}"
        self.assertEqual(variables(self.output("sh", "-c", f"{load}; env")), self.expected)
        own = {"LD_PRELOAD": "libm.so.6", "OMPI_MCA_pml": "ob1"}
        self.assertEqual(variables(self.output("sh", "-c", f"{load}; env", **own)),
                         self.expected | own | {"LD_PRELOAD": "libm.so.6:" + self.expected["LD_PRELOAD"]})
        self.assertEqual(variables(self.output("sh", "-c", f"{load}; module unload {path}; env", **own)),
                         variables(self.output("env", **own)))


class Files(ToolCase):
    def setUp(self) -> None:
        self.prefix = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for folder in ("bin", "lib", "etc", "home"):
            (self.prefix / folder).mkdir()
        for tool in ("weft", "fi_info"):
            shutil.copy(program(tool), self.prefix / "bin")
        for library in (LIBRARY, BUILD / "lib/libweft-mpi.so"):
            shutil.copy(library, self.prefix / "lib")
        self.site, self.user = self.prefix / "etc/weft.conf", self.prefix / "home/weft.conf"
        self.environment = {"FI_WEFT_CONFIG": "", "XDG_CONFIG_HOME": str(self.user.parent)}

    def run_tool(self, tool: str, *arguments: str, **environment: str) -> str:
        return self.output(str(self.prefix / "bin" / tool), *arguments, **self.environment | environment)

    def test_the_library_reads_the_sites_then_the_users_then_the_environment(self) -> None:
        self.site.write_text("FI_PROVIDER=shm\n")
        self.assertIn("provider: shm", self.run_tool("fi_info").splitlines()[0])
        self.assertIn("OMPI_MCA_pml='ob1'", self.run_tool("weft", "env"))
        self.user.write_text("fi_provider = udp\n")
        self.assertIn("provider: udp", self.run_tool("fi_info").splitlines()[0])
        self.assertIn("provider: net", self.run_tool("fi_info", FI_PROVIDER="net").splitlines()[0])
        self.assertEqual(self.run_tool("fi_info", FI_WEFT_CONFIG="none"), self.output("fi_info"))

    def test_doctor_says_where_each_value_came_from(self) -> None:
        self.site.write_text("FI_WEFT_EXIT_LINGER=7s\nFI_WEFT_CONNECT_GRACE=2s\nFI_LOG_INTERVAL=1\n")
        self.user.write_text("FI_WEFT_AUTH_KEY=sesame\nFI_WEFT_CONNECT_GRACE=3s\nFI_WEFT_EXIT_LINGER=soon\n")
        doctor = self.start(str(self.prefix / "bin/weft"), "doctor", **self.environment, FI_LOG_INTERVAL="9",
                            FI_PROVIDER="udp")
        findings = self.finish(doctor, 1).stdout
        for line in (f"FI_WEFT_EXIT_LINGER=7s, from {self.site}:1",
                     f"FI_WEFT_CONNECT_GRACE=3s, from {self.user}:2",
                     f"FI_WEFT_AUTH_KEY=(not shown), from {self.user}:1",
                     "FI_LOG_INTERVAL=9, from the environment",
                     f"{self.user}:3: FI_WEFT_EXIT_LINGER=soon is not a time"):
            self.assertIn(line, findings)
        for overridden in ("sesame", "GRACE=2s", "INTERVAL=1"):
            self.assertNotIn(overridden, findings)
