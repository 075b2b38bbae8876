"""fi_info, fi_strerror and fi_pingpong."""

import errno
import socket

from tool_case import ToolCase

HEADING = "bytes   #sent   #ack     total       time     MB/sec    usec/xfer   Mxfers/sec"


class Strerror(ToolCase):
    def test_reads_any_base_and_either_sign(self) -> None:
        for code in ("61", "-61", "0x3d", "075"):
            self.assertEqual(self.output("fi_strerror", code), "No data available\n")

    def test_refuses_what_is_no_code(self) -> None:
        for text in ("", "61x", "99999999999"):
            self.assertIn("not an error code", self.complaint(1, "fi_strerror", text))


class Info(ToolCase):
    def test_summary_has_the_known_layout(self) -> None:
        self.assertRegex(self.output("fi_info", "-p", "tcp", "-t", "FI_EP_RDM", "-d", "test0"),
                         r"\Aprovider: tcp\n    fabric: 10.77.0.0/24\n    domain: test0\n"
                         r"    version: \d+\.\d+\n    type: FI_EP_RDM\n    protocol: FI_PROTO_\w+\n")

    def test_names_may_be_typed_loosely(self) -> None:
        self.assertEqual(self.output("fi_info", "-v", "-c", "msg, rma", "-t", "rdm", "-a", "sockaddr_in"),
                         self.output("fi_info", "--verbose", "--caps=FI_MSG|FI_RMA", "--ep_type=FI_EP_RDM",
                                     "--addr_format=FI_SOCKADDR_IN"))

    def test_source_and_destination(self) -> None:
        for option, field in (("-s", "src_addr"), ("-n", "dest_addr")):
            self.assertIn(f"{field}: fi_sockaddr_in://127.0.0.1:5000",
                          self.output("fi_info", "-v", "-p", "tcp", option, "127.0.0.1", "-P", "5000"))

    def test_lists_providers_and_variables(self) -> None:
        self.assertIn("weft:\n    version: ", self.output("fi_info", "-l"))
        self.assertRegex(self.output("fi_info", "-g", "tcp_iface", FI_TCP_IFACE="lo"),
                         r"\A# FI_TCP_IFACE: String\n# .+\nFI_TCP_IFACE=lo\n\n\Z")

    def test_explains_an_empty_result(self) -> None:
        self.assertRegex(self.complaint(errno.ENODATA, "fi_info", "-p", "tcp", "-c", "hmem"), "tcp.*FI_HMEM")
        self.assertRegex(self.complaint(errno.ENODATA, "fi_info", "-p", "tpc"), "tpc.*tcp")
        elsewhere = {"FI_LOG_LEVEL": "warn", "FI_LOG_LOCATION": "/dev/null"}
        self.assertRegex(self.complaint(errno.ENODATA, "fi_info", "-p", "tpc", **elsewhere), "tpc.*tcp")

    def test_unknown_name_comes_with_the_choices(self) -> None:
        self.assertRegex(self.complaint(1, "fi_info", "-c", "FI_MSG|FI_TAGED"), "'FI_TAGED'.*FI_TAGGED")


class Pingpong(ToolCase):
    def rows(self, *options: str, server: str = "127.0.0.1") -> list[list[str]]:
        waiting = self.start("fi_pingpong", *options)
        heading, *rows = self.output("fi_pingpong", *options, server).splitlines()
        self.assertEqual(heading, HEADING)
        self.assertEqual(len(self.finish(waiting).stdout.splitlines()), 1 + len(rows))
        return [row.split() for row in rows]

    def test_default_sizes(self) -> None:
        self.assertEqual([row[:4] for row in self.rows("-e", "rdm", "-c")],
                         [[size, "10", "=10", total] for size, total in (
                             ("64", "1.2k"), ("256", "5k"), ("1k", "20k"), ("4k", "80k"), ("64k", "1.2m"),
                             ("1m", "20m"))])

    def test_every_kind_of_endpoint(self) -> None:
        for kind in ("", "-p udp", "-p tcp -e msg", "-p shm -e rdm -m tagged", "-p tcp -e rdm -m tagged"):
            with self.subTest(kind):
                rows = self.rows(*kind.split(), "-c", "-S", "1000", "-I", "20")
                self.assertEqual([row[:3] for row in rows], [["1000", "20", "=20"]])

    def test_all_sizes_start_at_zero(self) -> None:
        sizes = [row[0] for row in self.rows("-e", "rdm", "-S", "all", "-I", "1")]
        self.assertEqual((sizes[:7], sizes[-1]), (["0", "1", "2", "3", "4", "6", "8"], "6m"))

    def test_sides_that_disagree_say_how(self) -> None:
        server = self.start("fi_pingpong", "-e", "rdm", "-I", "5")
        self.assertRegex(self.complaint(1, "fi_pingpong", "-e", "rdm", "-I", "6", "127.0.0.1"), "-I 6.*-I 5")
        self.finish(server, 1)

    def test_client_ends_when_the_server_dies(self) -> None:
        options = ("-e", "rdm", "-S", "8", "-I", "4000000000")
        server = self.start("fi_pingpong", *options)
        client = self.start("fi_pingpong", *options, "127.0.0.1")
        self.await_line(client, HEADING)
        server.kill()
        self.assertIn("fi_pingpong: ", self.finish(client, 1).stderr)

    def test_another_program_at_the_port_is_named(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as stranger:
            client = self.start("fi_pingpong", "-e", "rdm", "-P", stranger.getsockname()[1], "127.0.0.1")
            with stranger.accept()[0] as connection:
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n")
                self.assertIn("another program", self.finish(client, 1).stderr)

    def test_help_has_both_spellings(self) -> None:
        self.assertEqual(self.output("fi_pingpong", "--help"), self.output("fi_pingpong", "-h"))

    def test_bad_options_fail_before_any_wait(self) -> None:
        for options, words in (("-I 0", "-I takes"), ("-B 70000", "-B takes"), ("-S big", "'big'"),
                               ("-m rma", "-m takes"), ("-e stream", "FI_EP_RDM"), ("-p tpc", "tcp")):
            self.assertIn(words, self.complaint(1, "fi_pingpong", *options.split()))
