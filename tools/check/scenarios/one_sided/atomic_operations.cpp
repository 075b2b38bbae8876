// Every atomic operation on every datatype, against a reference computation.
#include <algorithm>

#include "base/os/system.h"
#include "check/fixture/node.h"
#include "check/fixture/reference_arithmetic.h"

namespace weft::check {
namespace {

// Every pair of samples, and one more so that a vectorised loop has a remainder.
constexpr size_t kElements = Datatype::kSamples * Datatype::kSamples + 1;
constexpr size_t kSlotSize = kElements * 2 * sizeof(long double);

// One operation on one datatype. Both sides work out the same list, and each trial has a slot to itself.
struct Trial {
  const Datatype* type;
  fi_op op;
  size_t count;
  size_t offset;
};

struct Arrays {
  Buffer initial;
  Buffer operands;
  Buffer comparands;
};

int ask_validity(fid_ep* ep, uint64_t form, fi_datatype type, fi_op op, size_t& count) {
  if (form == FI_COMPARE_ATOMIC) return fi_compare_atomicvalid(ep, type, op, &count);
  return form == FI_FETCH_ATOMIC ? fi_fetch_atomicvalid(ep, type, op, &count)
                                 : fi_atomicvalid(ep, type, op, &count);
}

std::string name_of_trial(fi_datatype type, fi_op op) {
  const std::string op_name = fi_tostr(&op, FI_TYPE_ATOMIC_OP);
  return fmt::format("{} on {}", op_name, fi_tostr(&type, FI_TYPE_ATOMIC_TYPE));
}

std::vector<Trial> plan_trials(const Node& node, uint64_t form, const std::vector<fi_op>& ops,
                               std::string& lacking) {
  std::vector<Trial> trials;
  const bool with_long_double = std::ranges::count(share(int{kLongDoubleIsAgreed}), 0) == 0;
  for (const Datatype& type : Datatype::all()) {
    if (!with_long_double && (type.id == FI_LONG_DOUBLE || type.id == FI_LONG_DOUBLE_COMPLEX)) continue;
    for (const fi_op op : ops) {
      if (!type.allows(op)) continue;
      working_on(name_of_trial(type.id, op));
      size_t count = 0;
      if (ask_validity(node.ep, form, type.id, op, count) != 0) {
        lacking = name_of_trial(type.id, op);
        continue;
      }
      fi_atomic_attr attr{};
      CHECK_OK(fi_query_atomic(node.domain, type.id, op, &attr, form));
      CHECK_EQ(attr.size, type.size);
      CHECK(count > 0 && attr.count > 0);
      trials.push_back({&type, op, std::min(count, kElements), trials.size() * kSlotSize});
    }
  }
  return trials;
}

void lay_out(const Trial& trial, const Arrays& arrays) {
  constexpr size_t kSamples = Datatype::kSamples;
  for (size_t i = 0; i < trial.count; ++i) {
    const size_t at = trial.offset + i * trial.type->size;
    trial.type->store_sample(i % kSamples, arrays.initial.data + at);
    trial.type->store_sample(i / kSamples % kSamples, arrays.operands.data + at);
    trial.type->store_sample((i + i / kSamples + 1) % kSamples, arrays.comparands.data + at);
  }
}

Op* start(const Node& node, uint64_t form, const Trial& trial, const Arrays& arrays, Buffer results,
          Remote window) {
  const Remote to = window + trial.offset;
  const Buffer operand = trial.op == FI_ATOMIC_READ ? Buffer{} : arrays.operands.from(trial.offset);
  const Buffer compare = arrays.comparands.from(trial.offset);
  const Buffer result = results.from(trial.offset);
  const fi_datatype type = trial.type->id;
  Op* op = new_op();
  if (form == FI_COMPARE_ATOMIC) {
    POST(fi_compare_atomic(node.ep, operand.data, trial.count, operand.desc, compare.data, compare.desc,
                           result.data, result.desc, to.peer, to.addr, to.key, type, trial.op, op));
  } else if (form == FI_FETCH_ATOMIC) {
    POST(fi_fetch_atomic(node.ep, operand.data, trial.count, operand.desc, result.data, result.desc, to.peer,
                         to.addr, to.key, type, trial.op, op));
  } else {
    POST(fi_atomic(node.ep, operand.data, trial.count, operand.desc, to.peer, to.addr, to.key, type, trial.op,
                   op));
  }
  return op;
}

// Side 1 checks its memory against the reference; side 0 that it fetched what was there before.
void verify(const Trial& trial, const Arrays& arrays, Buffer actual) {
  working_on(name_of_trial(trial.type->id, trial.op));
  const size_t size = trial.type->size;
  const std::string found = actual.slice(trial.offset, trial.count * size).load();
  for (size_t i = 0; i < trial.count; ++i) {
    const size_t at = trial.offset + i * size;
    char* expected = arrays.initial.data + at;
    if (rank() == 1)
      trial.type->apply(trial.op, expected, arrays.operands.data + at, arrays.comparands.data + at);
    if (!trial.type->equal(&found[i * size], expected)) fail(fmt::format("element {} is wrong", i));
  }
  actual.slice(trial.offset, kSlotSize).from(trial.count * size).expect_blank();
}

void try_every_type(uint64_t form, const std::vector<fi_op>& ops) {
  Node node({.caps = FI_ATOMIC, .tx_flags = FI_DELIVERY_COMPLETE});
  std::string lacking;
  const std::vector<Trial> trials = plan_trials(node, form, ops, lacking);
  const size_t size = (trials.size() + 1) * kSlotSize;
  const Window window = node.window(size);
  const Arrays arrays{node.host_buffer(size), node.host_buffer(size), node.host_buffer(size)};
  for (const Trial& trial : trials) lay_out(trial, arrays);
  window.local.store(arrays.initial.load());
  const Arrays posted{{}, node.buffer(size), node.buffer(size)};
  posted.operands.store(arrays.operands.load());
  posted.comparands.store(arrays.comparands.load());
  meet();

  const Buffer results = node.buffer(size);
  std::vector<Op*> started;
  for (const Trial& trial : trials) {
    if (rank() == 0) started.push_back(start(node, form, trial, posted, results, window.remote));
  }
  for (Op* op : started) CHECK_BITS(await(op).flags, FI_ATOMIC | (form == 0 ? FI_WRITE : FI_READ));
  meet();
  for (const Trial& trial : trials) {
    if (rank() == 1 || form != 0) verify(trial, arrays, rank() == 1 ? window.local : results);
  }
  meet();
  if (!lacking.empty())
    skip(fmt::format("{} combinations are right, but the provider lacks {}", trials.size(), lacking));
}

std::vector<fi_op> updates() {
  return {FI_MIN,  FI_MAX, FI_SUM,  FI_DIFF, FI_PROD, FI_LOR,
          FI_LAND, FI_BOR, FI_BAND, FI_LXOR, FI_BXOR, FI_ATOMIC_WRITE};
}

SCENARIO(atomic, every_plain_operation) { try_every_type(0, updates()); }

SCENARIO(atomic, every_fetch_operation) {
  std::vector<fi_op> ops = updates();
  ops.push_back(FI_ATOMIC_READ);
  try_every_type(FI_FETCH_ATOMIC, ops);
}

SCENARIO(atomic, every_compare_operation) {
  try_every_type(FI_COMPARE_ATOMIC,
                 {FI_CSWAP, FI_CSWAP_NE, FI_CSWAP_LE, FI_CSWAP_LT, FI_CSWAP_GE, FI_CSWAP_GT, FI_MSWAP});
}

}  // namespace
}  // namespace weft::check
