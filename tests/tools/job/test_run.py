"""weft run."""

import os
import signal
import tempfile

from tool_case import LIBRARY, ToolCase, program


class Run(ToolCase):
    def test_the_command_has_weft_loaded(self) -> None:
        self.assertIn(str(LIBRARY), self.output("weft", "run", "--", "cat", "/proc/self/maps"))

    def test_arguments_arrive_untouched(self) -> None:
        words = ["--help", "-p", "", "[a,b]", "--", "a b"]
        for options in ("--", "", "-p tcp -r", "-rp tcp", "-ptcp", "--provider=tcp"):
            printed = self.output("weft", "run", *options.split(), "printf", r"%s\n", *words)
            self.assertEqual(printed.splitlines(), words)

    def test_status_is_the_commands(self) -> None:
        for option in ("--", "--report"):
            self.complaint(7, "weft", "run", option, "sh", "-c", "exit 7")
            self.assertIn("cannot run nonesuch", self.complaint(127, "weft", "run", option, "nonesuch"))
        self.assertIn("variables go before", self.complaint(127, "weft", "run", "FI_LOG_LEVEL=warn", "true"))
        self.assertIn("command", self.complaint(2, "weft", "run"))

    def test_the_users_settings_win(self) -> None:
        show = ("--", "sh", "-c", "echo ${OMPI_MCA_pml-none} ${OMPI_MCA_osc-none}")
        self.assertEqual(self.output("weft", "run", *show, OMPI_MCA_pml="ob1"), "ob1 ^ucx\n")
        self.assertEqual(self.output("weft", "run", "--keep-mpi-defaults", *show), "none none\n")
        home = self.enterContext(tempfile.TemporaryDirectory())
        os.mkdir(f"{home}/.openmpi")
        with open(f"{home}/.openmpi/mca-params.conf", "w") as parameters:
            parameters.write("# mine\npml = ob1\n")
        self.assertEqual(self.output("weft", "run", *show, HOME=home), "none ^ucx\n")

    def test_a_signal_reaches_the_command_and_nothing_is_left(self) -> None:
        directory = self.enterContext(tempfile.TemporaryDirectory())
        job = self.start("weft", "run", "--report", "--", "sh", "-c", "echo started; exec sleep 100",
                         TMPDIR=directory)
        self.await_line(job, "started")
        job.terminate()
        self.assertIn("no process", self.finish(job, -signal.SIGTERM).stderr)
        self.assertEqual(os.listdir(directory), [])

    def test_report_names_the_transport(self) -> None:
        both_sides = '"$0" -e rdm -S 1m & "$0" -e rdm -S 1m 127.0.0.1 && wait $!'
        for provider, transport in (("weft", "shm"), ("tcp", "tcp")):
            report = self.complaint(0, "weft", "run", "-r", "-p", provider, "sh", "-c", both_sides,
                                    program("fi_pingpong"))
            table = report.split("weft: ")[1]
            (name, processes, sent, received), = (row.split() for row in table.splitlines()[2:])
            self.assertEqual((name, processes), (transport, "2"))
            self.assertEqual((int(sent) >> 20, int(received) >> 20), (20, 20))

    def test_open_mpi_is_steered_onto_weft(self) -> None:
        job = program("mpi_work_openmpi")
        if not os.path.exists(job):
            self.skipTest("Open MPI is not installed")
        report = self.complaint(0, "weft", "run", "--report", "--", "mpiexec.openmpi", "--allow-run-as-root",
                                "--oversubscribe", "-n", 2, job, "p2p")
        self.assertRegex(report, r"shm +2 ")
