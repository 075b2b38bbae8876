#include "mpi_shim/scattered_receive.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>
#include <new>

namespace weft::mpi_shim {
namespace {

enum Combiner { kNamed, kDuplicate, kContiguous };
enum ErrorClass { kBadType = 3, kNoMemory = 39 };

struct Layout {
  explicit Layout(Handle type) {
    call_open_mpi<"PMPI_Type_size">(type, &size);
    ptrdiff_t lower_bound = 0;
    call_open_mpi<"PMPI_Type_get_extent">(type, &lower_bound, &extent);
  }

  int size = 0;  // negative if an int cannot hold it
  ptrdiff_t extent = 0;
};

int combiner_of(Handle type) {
  int integers = 0;
  int addresses = 0;
  int types = 0;
  int combiner = kNamed;
  call_open_mpi<"PMPI_Type_get_envelope">(type, &integers, &addresses, &types, &combiner);
  return combiner;
}

// For a type that is too large for the other calls, which programs make to get past the limit on a count.
bool has_no_gaps(Handle type) {
  long long size = 0;
  long long lower_bound = 0;
  long long extent = 0;
  call_open_mpi<"PMPI_Type_size_x">(type, &size);
  call_open_mpi<"PMPI_Type_get_true_extent_x">(type, &lower_bound, &extent);
  return size == extent;
}

Handle own_communicator() {
  static auto* const communicator = open_mpi_symbol("ompi_mpi_comm_self");
  return communicator;
}

int raise_error(ErrorClass error) {
  call_open_mpi<"PMPI_Comm_call_errhandler">(own_communicator(), static_cast<int>(error));
  return error;
}

// `packed` has room for whole elements. Where the message ends within one, the rest of it keeps its values.
void scatter(char* packed, size_t bytes, char* buffer, Handle type, const Layout& layout) {
  const auto size = static_cast<size_t>(layout.size);
  const auto element = [&](size_t index) { return buffer + static_cast<ptrdiff_t>(index) * layout.extent; };
  size_t elements = bytes / size;
  if (const size_t part = bytes % size) {
    char* last = packed + elements * size;
    const std::unique_ptr<char[]> received(new char[part]);
    std::memcpy(received.get(), last, part);
    int position = 0;
    call_open_mpi<"PMPI_Pack">(element(elements++), 1, type, last, layout.size, &position,
                               own_communicator());
    std::memcpy(last, received.get(), part);
  }
  for (size_t done = 0; done < elements;) {
    const size_t batch = std::min(elements - done, INT_MAX / size);
    int position = 0;
    call_open_mpi<"PMPI_Unpack">(packed + done * size, static_cast<int>(batch * size), &position,
                                 element(done), static_cast<int>(batch), type, own_communicator());
    done += batch;
  }
}

int report_status(void* kept, Status* status) {
  *status = *static_cast<Status*>(kept);
  return kSuccess;
}

int free_status(void* kept) {
  delete static_cast<Status*>(kept);
  return kSuccess;
}

int decline_cancelling(void*, int) { return kSuccess; }

}  // namespace

bool is_dense(Handle type) {
  const int combiner = combiner_of(type);
  if (combiner == kNamed) {
    const Layout layout(type);
    return layout.size == layout.extent;
  }
  if (combiner != kDuplicate && combiner != kContiguous) return false;
  int count = 0;
  ptrdiff_t no_address = 0;
  Handle inner = nullptr;
  call_open_mpi<"PMPI_Type_get_contents">(type, 1, 0, 1, &count, &no_address, &inner);
  const bool dense = is_dense(inner);
  if (combiner_of(inner) != kNamed) call_open_mpi<"PMPI_Type_free">(&inner);
  return dense;
}

int receive_scattered(MatchedReceive* receive, void* buffer, int count, Handle type, Handle* message,
                      Status& status) {
  const Layout layout(type);
  if (layout.size == 0 || count <= 0) return receive(buffer, count, type, message, &status);
  if (layout.size < 0)
    return has_no_gaps(type) ? receive(buffer, count, type, message, &status) : raise_error(kBadType);
  const std::unique_ptr<char[]> packed(
      new (std::nothrow) char[static_cast<size_t>(count) * static_cast<size_t>(layout.size)]);
  if (packed == nullptr) return raise_error(kNoMemory);

  static auto* const byte = open_mpi_symbol("ompi_mpi_byte");
  Handle packed_type = nullptr;
  call_open_mpi<"PMPI_Type_contiguous">(layout.size, byte, &packed_type);
  call_open_mpi<"PMPI_Type_commit">(&packed_type);
  const int result = receive(packed.get(), count, packed_type, message, &status);
  call_open_mpi<"PMPI_Type_free">(&packed_type);
  if (result == kSuccess) scatter(packed.get(), status.bytes, static_cast<char*>(buffer), type, layout);
  return result;
}

int make_finished_request(const Status& status, Handle* request) {
  const int result = call_open_mpi<"PMPI_Grequest_start">(&report_status, &free_status, &decline_cancelling,
                                                          new Status(status), request);
  return result != kSuccess ? result : call_open_mpi<"PMPI_Grequest_complete">(*request);
}

}  // namespace weft::mpi_shim
