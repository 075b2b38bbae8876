// Stands in for libFuzzer where there is none: runs the target on each file named.
#include <cstdint>
#include <cstdio>
#include <memory>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  if (argc < 2) return std::fprintf(stderr, "usage: %s FILE...\n", argv[0]), 2;
  for (int i = 1; i < argc; ++i) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(argv[i], "rb"), std::fclose);
    if (!file) return std::perror(argv[i]), 2;
    std::vector<uint8_t> bytes;
    for (int byte = 0; (byte = std::fgetc(file.get())) != EOF;) bytes.push_back(byte);
    bytes.shrink_to_fit();
    std::fprintf(stderr, "%s\n", argv[i]);
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
