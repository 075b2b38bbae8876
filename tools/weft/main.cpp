// weft: the command line of the tools that measure, check and debug a fabric.
#include <CLI/CLI.hpp>

#include "bench/bench.h"
#include "bench/remote.h"
#include "client/library.h"
#include "client/program.h"

namespace weft::tools {
namespace {

constexpr int kUsageError = 2;
constexpr double kLongestSeconds = 86'400;

void add_library_option(CLI::App& command) {
  command
      .add_option_function<std::string>("--library", choose_library,
                                        "The libfabric.so.1 to use (default: Weft's)")
      ->type_name("PATH");
}

// One side of a run between two hosts.
void add_host_options(CLI::App& command, bool& listen, std::string& server, uint16_t& port) {
  auto* listening =
      command.add_flag("--listen", listen, "Be the second host: wait for the first, serve it, and end");
  command.add_option("host", server, "The second host, where the same command waits with --listen")
      ->excludes(listening);
  command.add_option("--port", port, "The control port on the second host")->capture_default_str();
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App& command = *app.add_subcommand("bench", "Measure latency, rate and bandwidth on any libfabric");
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name("LIST");
  };
  add_library_option(command);
  add_list("-p,--provider", options.providers, "Providers (default: shm,tcp; between hosts, tcp)");
  auto* operations = add_list("-o,--operation", options.operations,
                              "tagged (default), msg, writedata, write, read, atomic, fetch-atomic, barrier, "
                              "broadcast, allreduce, memcpy or all");
  auto* sizes =
      add_list("-s,--size", options.sizes, "Sizes (default: 8,1k,64k,1m), or all for 8 bytes to 16 MiB");
  auto* patterns = add_list("--pattern", options.patterns,
                            "latency and stream (default); for tagged also posted and unexpected");
  auto* depth =
      command.add_option("--depth", options.depth, "Queue depth of the posted and unexpected patterns")
          ->check(CLI::Range(uint32_t{1}, kDeepestQueue))
          ->capture_default_str();
  auto* endpoint = command.add_option("-e,--endpoint", options.endpoint, "rdm or msg")->capture_default_str();
  command.add_option("--threading", options.threading, "domain, completion or safe")->capture_default_str();
  command.add_flag("--delivery-complete", options.delivery_complete, "Send with FI_DELIVERY_COMPLETE");
  command.add_option("-d,--domain", options.domain, "This side's domain, usually an interface or device");
  command.add_option("--address", options.address, "This side's address");
  options.port = kJobPort;
  add_host_options(command, options.listen, options.server, options.port);
  auto* scale = command
                    .add_flag("--scale", options.scale,
                              "Measure start-up, many peers, many addresses, deep queues and crowding")
                    ->excludes(operations, sizes, patterns, depth, endpoint, "--listen", "host");
  add_list("--peers", options.peers, "Numbers of quiet peers (default: 100,1000)")
      ->check(CLI::PositiveNumber)
      ->needs(scale);
  add_list("--cpus", options.processors, "Processors of the client and the server (default: the first two)")
      ->check(CLI::Range(0, CPU_SETSIZE - 1));
  command.add_option("--run-ms", options.run_milliseconds, "Length of each of a figure's five runs")
      ->check(CLI::Range(0.001, kLongestSeconds))
      ->capture_default_str();
  command.add_option("--time-limit", options.time_limit, "Seconds after which a figure is given up")
      ->check(CLI::Range(0.1, kLongestSeconds))
      ->capture_default_str();
  command.add_flag("--json", options.json, "Print JSON instead of a table");
  return &command;
}

int run(int argc, char** argv) {
  CLI::App app("Measures, checks and debugs libfabric programs.", "weft");
  app.set_version_flag("--version", "Weft " WEFT_VERSION);
  app.require_subcommand(0, 1);
  BenchOptions bench_options;
  const CLI::App* bench = add_bench(app, bench_options);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  if (bench->parsed()) return run_bench(bench_options);
  std::fputs(app.help().c_str(), stderr);
  return kUsageError;
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run_program("weft", [&] { return weft::tools::run(argc, argv); });
}
