// weft: the command line of the tools that measure, check and debug a fabric.
#include <CLI/CLI.hpp>
#include <span>

#include "base/text.h"
#include "bench/bench.h"
#include "bench/remote.h"
#include "check/check.h"
#include "client/gpu.h"
#include "client/library.h"
#include "client/process/program.h"
#include "weft/doctor.h"
#include "weft/shell_quoting.h"
#include "weft/time_option.h"

#ifdef _WIN32
#include "weft/job_commands_windows.h"
#else
#include "weft/job_commands_linux.h"
#endif

namespace weft::tools {
namespace {

constexpr int kUsageError = 2;

void add_library_option(CLI::App& command, std::string& path) {
  command.add_option("--library", path, "The libfabric to use (default: Weft's)")->type_name("PATH");
}

// Validators return their objection, or an empty string.
std::string refuse_path(const std::string& host) {
  if (host.find('/') == std::string::npos) return {};
  return fmt::format("'{}' is no host name; is an option missing before it?", host);
}

// One side of a run between two hosts.
void add_host_options(CLI::App& command, bool& listen, std::string& server, uint16_t& port) {
  auto* listening =
      command.add_flag("--listen", listen, "Be the second host: wait for the first, serve it, and end");
  command.add_option("host", server, "The second host, where the same command waits with --listen")
      ->check(refuse_path)
      ->excludes(listening);
  command.add_option("--port", port, "The control port on the second host")->capture_default_str();
}

CLI::Option* add_memory_option(CLI::App& command, bool& on_device) {
  return command
      .add_option_function<std::string>(
          "--memory", [&on_device](const std::string& kind) { on_device = kind == "cuda"; },
          "Where this side's buffers lie: host (default), or cuda for the first GPU")
      ->check(CLI::IsMember({"host", "cuda"}));
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options, std::string& library) {
  CLI::App& command = *app.add_subcommand("bench", "Measure latency, rate and bandwidth on any libfabric");
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name("LIST");
  };
  add_library_option(command, library);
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
  auto* memory = add_memory_option(command, options.on_device);
  options.port = kJobPort;
  add_host_options(command, options.listen, options.server, options.port);
  auto* scale = command
                    .add_flag("--scale", options.scale,
                              "Measure start-up, many peers, many addresses, deep queues and crowding")
                    ->excludes(operations, sizes, patterns, depth, endpoint, memory, "--listen", "host");
  add_list("--peers", options.peers, "Numbers of quiet peers (default: 100,1000)")
      ->check(CLI::PositiveNumber)
      ->needs(scale);
  add_list("--cpus", options.processors, "Processors of the client and the server (default: the first two)")
      ->check(CLI::Range(0, processor_limit() - 1));
  command.add_option("--run-ms", options.run_milliseconds, "Length of each of a figure's five runs")
      ->check(CLI::Range(0.001, kLongestSeconds))
      ->capture_default_str();
  add_time_limit(command, options.time_limit, "Seconds of silence after which a figure is given up");
  command.add_flag("--json", options.json, "Print JSON instead of a table");
  return &command;
}

CLI::App* add_check(CLI::App& app, check::Options& options, std::string& library) {
  CLI::App& command =
      *app.add_subcommand("check", "Run the conformance scenarios against any libfabric and provider");
  add_library_option(command, library);
  command.add_option("-p,--provider", options.provider, "The provider (default: the library's first choice)");
  command.add_option("--address", options.address, "The address that this side's endpoints bind to");
  add_memory_option(command, options.on_device);
  command
      .add_option("-f,--filter", options.filters, "Run only these topics or globs, such as 'tagged/peek*'")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("-x,--exclude", options.excludes, "Leave out these topics or globs")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--exclude-file", options.exclude_files, "A file of such patterns, one a line")
      ->allow_extra_args(false);
  command.add_flag("--list", options.list, "Print the scenarios' names and run nothing");
  add_time_limit(command, options.time_limit, "Seconds for each case");
  command
      .add_option("--repeat", options.repeat,
                  "Rounds, ending at the first failure; 0 repeats until one fails")
      ->capture_default_str();
  command.add_flag("--strict", options.strict, "Count a skipped scenario as a failure");
  command.add_flag("-v,--verbose", options.verbose, "Print a line for every case");
  add_host_options(command, options.listen, options.server, options.port);
  command.add_option("--yaml", options.yaml_path, "Write the results to this file as YAML");
  command.add_option("--junit", options.junit_path, "Write the results to this file as JUnit XML");
  return &command;
}

CLI::App* add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Check this host and the path to another, and say what to change");
  command.add_option("--program", options.programs, "Say which libfabric this program would load")
      ->allow_extra_args(false);
  options.port = kJobPort;
  add_host_options(command, options.listen, options.server, options.port);
  add_time_limit(command, options.time_limit, "Seconds of silence after which a transport counts as broken");
  return &command;
}

std::string as_typed(std::span<char*> words) {
  std::string line = "weft";
  for (const std::string_view word : words.subspan(1)) {
    const bool plain =
        !word.empty() && word.find_first_of(" \t\n;*?[]{}()<>|&$#~!`\\\"'") == std::string_view::npos;
    line += plain ? fmt::format(" {}", word) : " " + quoted_for_shell(word, false);
  }
  return line;
}

// The words for the parser.
std::vector<std::string> own_words(JobCommands& job_commands, std::span<char*> all) {
  std::vector<std::string> words(all.begin() + 1, all.end());
  if (words.empty()) return words;
  if (words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  } else {
    job_commands.take_foreign_words(words);
  }
  return words;
}

// The nearest command or long option to the first word that the parser had no use for.
std::string suggestion(const CLI::App& app, const CLI::App& command) {
  const std::vector<std::string> strays = app.remaining(true);
  if (strays.empty()) return {};
  const std::string typed = strays[0].substr(0, strays[0].find('='));
  std::vector<std::string> names;
  if (typed.starts_with("--")) {
    for (const CLI::Option* option : command.get_options()) names.push_back(option->get_name());
  } else if (!typed.starts_with('-')) {
    for (const CLI::App* inner : command.get_subcommands({})) names.push_back(inner->get_name());
  }
  if (names.empty()) return {};
  return fmt::format("; did you mean {}?",
                     nearest(typed, std::vector<std::string_view>(names.begin(), names.end())));
}

std::string usage_error(const CLI::App* app, const CLI::Error& error) {
  const CLI::App& command = app->get_subcommands().empty() ? *app : *app->get_subcommands().front();
  const std::string name = &command == app ? "weft" : "weft " + command.get_name();
  return fmt::format("{0}: {1}{2}\nSee '{0} --help'.\n", name, error.what(), suggestion(*app, command));
}

int run(std::span<char*> words) {
  CLI::App app("Measures, checks and debugs libfabric programs.", "weft");
  app.set_version_flag("--version", "Weft " WEFT_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message(usage_error);
  std::string library;
  BenchOptions bench_options;
  check::Options check_options{.command = as_typed(words)};
  DoctorOptions doctor_options;
  const CLI::App* bench = add_bench(app, bench_options, library);
  const CLI::App* check = add_check(app, check_options, library);
  const CLI::App* doctor = add_doctor(app, doctor_options);
  JobCommands job_commands(app);

  try {
    const std::vector<std::string> ours = own_words(job_commands, words);
    app.parse(std::vector(ours.rbegin(), ours.rend()));  // it reads from the back
    job_commands.check();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  if (bench->parsed()) {
    choose_library(library);
    return run_bench(bench_options);
  }
  if (check->parsed()) {
    check_options.preflight = [&] {
      choose_library(library);
      list_providers(check_options.provider, check_options.address);
      if (check_options.on_device) name_first_gpu();
    };
    return check::run(check_options);
  }
  if (doctor->parsed()) return run_doctor(doctor_options);
  if (const std::optional<int> status = job_commands.run_if_parsed()) return *status;
  std::fputs(app.help().c_str(), stderr);
  return kUsageError;
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  weft::tools::Role::play_if_asked({argv, argv + argc});
  return weft::tools::run_program("weft", [&] { return weft::tools::run({argv, argv + argc}); });
}
