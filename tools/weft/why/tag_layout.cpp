#include "weft/why/tag_layout.h"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <set>

#include "base/text.h"

namespace weft::tools::why {

enum class Family : uint8_t { kOpenMpi, kMpich };

struct BitField {
  unsigned shift = 0;
  unsigned width = 0;

  [[nodiscard]] constexpr uint64_t mask() const { return ((uint64_t{1} << width) - 1) << shift; }
  [[nodiscard]] constexpr uint32_t of(uint64_t bits) const {
    return static_cast<uint32_t>((bits & mask()) >> shift);
  }
};

struct TagLayout::Fields {
  std::string_view mpi;
  Family family;
  BitField tag;
  BitField context;
  BitField source;
  BitField protocol;
  uint32_t acknowledgement;  // Within `protocol`.
  // A receive names its sender to libfabric too.
  bool directed;
  // Its collectives borrow each other's tags.
  bool borrows_tags = false;
};

namespace {

using Fields = TagLayout::Fields;
using Shape = Collective::Shape;

// Open MPI's three are its values of mtl_ofi_tag_mode: ofi_tag_1, ofi_tag_2, and the default. MPICH's is that
// of ch4:ofi from 3.4 to 5.0. Intel MPI's was read off running jobs. Those with a source come first, since
// they are chosen only on evidence.
constexpr std::array kLayouts{
    Fields{"Open MPI", Family::kOpenMpi, {0, 32}, {52, 12}, {34, 18}, {32, 2}, 2, false},
    Fields{"Open MPI", Family::kOpenMpi, {0, 20}, {40, 24}, {22, 18}, {20, 2}, 2, false},
    Fields{"Intel MPI", Family::kMpich, {0, 20}, {20, 20}, {40, 20}, {60, 4}, 1, true, true},
    Fields{"Open MPI", Family::kOpenMpi, {0, 32}, {34, 30}, {}, {32, 2}, 2, true},
    Fields{"MPICH", Family::kMpich, {0, 31}, {31, 20}, {}, {51, 6}, 1, true},
};

struct KnownCollective {
  Collective collective;
  int32_t open_mpi_tag;
  int32_t mpich_tag;
};

constexpr std::array<KnownCollective, 17> kCollectives{{
    {{"MPI_Allgather", Shape::kAllToAll}, -10, 7},
    {{"MPI_Allgatherv", Shape::kAllToAll}, -11, 8},
    {{"MPI_Allreduce", Shape::kAllToAll}, -12, 14},
    {{"MPI_Alltoall", Shape::kAllToAll}, -13, 9},
    {{"MPI_Alltoallv", Shape::kOther}, -14, 10},
    {{"MPI_Alltoallw", Shape::kOther}, -15, 25},
    {{"MPI_Barrier", Shape::kAllToAll}, -16, 1},
    {{"MPI_Bcast", Shape::kFromRoot}, -17, 2},
    {{"MPI_Exscan", Shape::kOther}, -18, 24},
    {{"MPI_Gather", Shape::kToRoot}, -19, 3},
    {{"MPI_Gatherv", Shape::kToRoot}, -20, 4},
    {{"MPI_Reduce", Shape::kToRoot}, -21, 11},
    {{"MPI_Reduce_scatter", Shape::kOther}, -22, 17},
    {{"MPI_Reduce_scatter_block", Shape::kAllToAll}, -23, 28},
    {{"MPI_Scan", Shape::kOther}, -24, 20},
    {{"MPI_Scatter", Shape::kFromRoot}, -25, 5},
    {{"MPI_Scatterv", Shape::kFromRoot}, -26, 6},
}};

// Their tags only count the calls.
constexpr Collective kNonblocking{"a nonblocking collective"};
constexpr Collective kUnnamed{"a collective"};

Collective collective_with(int32_t KnownCollective::*column, int32_t tag, bool nonblocking) {
  const auto* known = std::ranges::find(kCollectives, tag, column);
  if (known != kCollectives.end()) return known->collective;
  return nonblocking ? kNonblocking : kUnnamed;
}

// Open MPI gives collectives the negative tags.
void decode_open_mpi(const Fields& fields, uint32_t context, Envelope& envelope) {
  constexpr int32_t kFirstNonblocking = -27;
  constexpr int32_t kFirstNeighborhood = -INT_MAX / 2;
  envelope.communicator = context;
  const unsigned unused = 32 - fields.tag.width;
  const int32_t tag = static_cast<int32_t>(envelope.tag << unused) >> unused;
  if (tag >= 0) return;
  envelope.kind = Envelope::Kind::kCollective;
  envelope.collective = collective_with(&KnownCollective::open_mpi_tag, tag,
                                        tag <= kFirstNonblocking && tag > kFirstNeighborhood);
}

// MPICH gives a communicator 16 contexts: the odd ones are for collectives, and all but the first two are for
// the groups within and between hosts that it derives.
void decode_mpich(const Fields& fields, uint32_t context, Envelope& envelope) {
  constexpr int32_t kFirstNonblocking = 287;
  constexpr uint32_t kContexts = 16;
  envelope.communicator = context / kContexts;
  if (context % 2 == 0) return;
  const auto tag = static_cast<int32_t>(envelope.tag);
  envelope.kind = Envelope::Kind::kCollective;
  envelope.collective = collective_with(&KnownCollective::mpich_tag, tag, tag >= kFirstNonblocking);
  envelope.step = fields.borrows_tags || context % kContexts != 1;
}

std::optional<Family> family_of(const Snapshot& snapshot) {
  for (const std::string_view library : split(snapshot.libraries, ' ')) {
    if (library.starts_with("libopen-pal") || library.starts_with("libmpi.so.40")) return Family::kOpenMpi;
    if (library.starts_with("libmpi.so.12") || library.starts_with("libmpich") ||
        library.starts_with("libmpi_abi.")) {
      return Family::kMpich;
    }
  }
  return std::nullopt;
}

bool is_open_mpi_4(const Snapshot& snapshot) {
  return snapshot.libraries.find("libopen-pal.so.40") != std::string::npos;
}

// Whether a job's tags could have a layout, and whether any of them speaks for it.
class Evidence {
 public:
  Evidence(const Fields& fields, const Survey& survey) : fields_(fields) {
    for (const Member& member : survey.members) {
      for (const std::string& address : member.addresses) ranks_[address] = member.rank;
    }
    for (const Member& member : survey.members) {
      if (!member.snapshot) continue;
      for (const Snapshot::Endpoint& endpoint : member.snapshot->endpoints) {
        for (const Snapshot::Operation& receive : endpoint.posted_receives) weigh_receive(receive);
        for (const Snapshot::Operation& probe : endpoint.missed_peeks) weigh_receive(probe);
        for (const Snapshot::Operation& message : endpoint.unexpected_messages) weigh_message(message);
      }
    }
  }

  [[nodiscard]] bool against() const { return against_; }
  [[nodiscard]] bool of_receives() const { return receives_fit_; }
  // To a layout without a source, that field looks like more of the communicator.
  [[nodiscard]] bool of_source() const {
    if (sources_fit_) return true;
    const bool told_by_receives = fields_.directed || fields_.tag.width < 32;
    return told_by_receives ? receives_fit_ : awaited_sources_.size() > 1;
  }

 private:
  // A receive for a message ignores the bit that marks a synchronous send, besides its wildcards.
  void weigh_receive(const Snapshot::Operation& receive) {
    if (receive.kind != "tagged") return;
    if (receive.ignore == 0) {
      if (fields_.protocol.of(receive.tag) == 0) against_ = true;
      return;
    }
    const uint64_t ignored = receive.ignore & ~(fields_.tag.mask() | fields_.source.mask());
    if (ignored == 0 || (ignored & ~fields_.protocol.mask()) != 0) against_ = true;
    if (!fields_.directed && receive.peer != "any") against_ = true;
    receives_fit_ = true;
    awaited_sources_.insert(fields_.source.of(receive.tag));
  }

  void weigh_message(const Snapshot::Operation& message) {
    const auto sender = ranks_.find(message.peer);
    if (message.kind != "tagged" || fields_.source.width == 0 || sender == ranks_.end()) return;
    const uint32_t source = fields_.source.of(message.tag);
    if (source != 0 && source == sender->second && fields_.context.of(message.tag) == 0) sources_fit_ = true;
  }

  const Fields& fields_;
  std::map<std::string_view, std::optional<uint32_t>> ranks_;
  std::set<uint32_t> awaited_sources_;
  bool against_ = false;
  bool receives_fit_ = false;
  bool sources_fit_ = false;
};

}  // namespace

TagLayout::TagLayout(const Survey& survey) {
  const auto answered =
      std::ranges::find_if(survey.members, [](const Member& m) { return m.snapshot.has_value(); });
  if (answered == survey.members.end()) return;
  const std::optional<Family> family = family_of(*answered->snapshot);
  for (const Fields& fields : kLayouts) {
    const Evidence evidence(fields, survey);
    // An MPI that is linked statically shows only in its launcher and its receives.
    const bool likely = family ? family == fields.family : answered->rank && evidence.of_receives();
    if (likely && !evidence.against() && (fields.source.width == 0 || evidence.of_source())) {
      fields_ = &fields;
      has_steps_by_host_ = fields.family == Family::kOpenMpi && !is_open_mpi_4(*answered->snapshot);
      return;
    }
  }
}

std::string_view TagLayout::mpi() const { return is_mpi() ? fields_->mpi : ""; }

Envelope TagLayout::decode(const Snapshot::Operation& operation) const {
  if (operation.kind != "tagged") {
    const bool programs_own = operation.kind == "msg" && !is_mpi();
    return {.kind = programs_own ? Envelope::Kind::kUntagged : Envelope::Kind::kInternal};
  }
  if (!is_mpi()) return {.tag = operation.tag, .ignore = operation.ignore};

  const Fields& fields = *fields_;
  Envelope envelope{.tag = fields.tag.of(operation.tag), .ignore = fields.tag.of(operation.ignore)};
  if (fields.source.width != 0 && fields.source.of(operation.ignore) == 0)
    envelope.source = fields.source.of(operation.tag);
  const auto decode_context = fields.family == Family::kOpenMpi ? decode_open_mpi : decode_mpich;
  decode_context(fields, fields.context.of(operation.tag), envelope);
  if (envelope.kind == Envelope::Kind::kMessage &&
      fields.protocol.of(operation.tag) == fields.acknowledgement)
    envelope.kind = Envelope::Kind::kAcknowledgement;
  return envelope;
}

}  // namespace weft::tools::why
