#include "seeded_random.h"

#include "base/bytes.h"
#include "dice.h"

namespace weft::simulation {
namespace {

Dice library_dice(0);

}  // namespace

void seed_library(uint64_t seed) { library_dice = Dice(~seed); }

// The linker puts this in place of fill_random().
void fill_seeded(MutableBytes bytes) asm(
    "__wrap__ZN4weft11fill_randomESt4spanISt4byteLm18446744073709551615EE");
void fill_seeded(MutableBytes bytes) {
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(library_dice.next());
}

}  // namespace weft::simulation
