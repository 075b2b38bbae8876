"""What weft says to a command line that is not quite right."""

from tool_case import ToolCase


class Usage(ToolCase):
    def test_a_slip_gets_the_nearest_word(self) -> None:
        for line, answer in (("docter", "weft: .*docter; did you mean doctor?"),
                             ("check --provder tcp", "weft check: .*did you mean --provider?"),
                             ("run --reprot true", "did you mean --report?"),
                             ("inspect 1 --jason=1", "did you mean --json?")):
            self.assertRegex(self.complaint(2, "weft", *line.split()), answer.replace("?", r"\?"))

    def test_help_is_a_command_too(self) -> None:
        for words in map(str.split, ("", "run", "check")):
            self.assertEqual(self.output("weft", "help", *words), self.output("weft", *words, "--help"))

    def test_time_limits_are_written_as_settings_are(self) -> None:
        for time in ("30", "0.5", "30s", "2 min"):
            self.output("weft", "check", "--list", "--time-limit", time)
        for time in ("0", "nan", "-1", "", "25h"):
            self.assertIn("is not a time", self.complaint(2, "weft", "check", "--list", "--time-limit", time))

    def test_a_path_is_not_taken_for_a_host(self) -> None:
        self.assertIn("'./job' is no host name", self.complaint(2, "weft", "doctor", "./job"))
