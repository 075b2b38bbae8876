// fi_strerror: prints what a libfabric error code means.
#include <rdma/fi_errno.h>

#include <climits>
#include <string_view>

#include "base/failure.h"
#include "client/process/program.h"

namespace {

constexpr const char* kUsage = R"(Usage: fi_strerror FI_ERROR_CODE

Prints what a libfabric error code means. The code is decimal, octal (075) or
hexadecimal (0x3d), and its sign is ignored.
)";

int parse_code(const char* text) {
  char* end = nullptr;
  const long code = std::strtol(text, &end, 0);
  if (end == text || *end != '\0' || code < -INT_MAX || code > INT_MAX) {
    weft::fail(FI_EINVAL, "'{}' is not an error code; give a number such as 61, -61 or 0x3d", text);
  }
  return static_cast<int>(std::labs(code));
}

}  // namespace

int main(int argc, char** argv) {
  return weft::tools::run_program("fi_strerror", [&] {
    if (argc != 2) {
      std::fputs(kUsage, stderr);
      return EXIT_FAILURE;
    }
    const std::string_view argument = argv[1];
    if (argument == "-h" || argument == "--help") {
      std::fputs(kUsage, stdout);
    } else {
      std::puts(fi_strerror(parse_code(argv[1])));
    }
    return EXIT_SUCCESS;
  });
}
