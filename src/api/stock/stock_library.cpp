#include "api/stock/stock_library.h"

#include <rdma/providers/fi_log.h>

#include <algorithm>

#include "api/plugins/loader.h"
#include "base/config/name_filter.h"
#include "base/failure.h"
#include "base/os/linker/rebind.h"
#include "base/text.h"

namespace weft {
namespace {

template <const Abi& kAbi>
fi_info* duplicate_for_stock(const fi_info* info) {
  return duplicate_or_allocate(info, kAbi);
}

struct StockAbi {
  const char* symbol_version;
  Abi abi;
  decltype(&fi_dupinfo) dupinfo;
};

template <const Abi& kAbi>
constexpr StockAbi stock_abi(const char* symbol_version) {
  return {symbol_version, kAbi, duplicate_for_stock<kAbi>};
}

// Newest first.
constexpr StockAbi kStockAbis[] = {stock_abi<kAbi110>("FABRIC_1.10"), stock_abi<kAbi19>("FABRIC_1.9"),
                                   stock_abi<kAbi18>("FABRIC_1.8"),   stock_abi<kAbi17>("FABRIC_1.7"),
                                   stock_abi<kAbi13>("FABRIC_1.3"),   stock_abi<kAbi12>("FABRIC_1.2")};

const StockAbi& newest_abi_of(const SharedLibrary& library) {
  for (const StockAbi& candidate : kStockAbis) {
    if (library.holds(library.find<void*>("fi_getinfo", candidate.symbol_version))) return candidate;
  }
  fail(FI_ENOSYS, "it is not libfabric 1.7 or later");
}

template <class Function>
Function* required_call(const SharedLibrary& library, const char* name, const char* symbol_version) {
  auto* function = library.find<Function*>(name, symbol_version);
  if (function == nullptr) fail(FI_ENOSYS, "it lacks {}@{}", name, symbol_version);
  return function;
}

// Else the library's layered providers would ask Weft for their cores, and vanish.
void bind_stock_calls(const SharedLibrary& library, const StockAbi& known) {
  // Its log becomes part of ours, and so reaches a logger that the program has imported.
  std::vector<Substitute> substitutes{{"fi_log", reinterpret_cast<void*>(&fi_log)},
                                      {"fi_log_enabled", reinterpret_cast<void*>(&fi_log_enabled)},
                                      {"fi_log_ready", reinterpret_cast<void*>(&fi_log_ready)}};
  // The fi_info of a connection request goes straight to the program, which may read a newer layout. So we
  // allocate for the library, unless its own layout is newer than any that we know.
  void* own_dupinfo = library.find<void*>("fi_dupinfo");
  if (own_dupinfo == library.find<void*>("fi_dupinfo", known.symbol_version))
    substitutes.push_back({"fi_dupinfo", reinterpret_cast<void*>(known.dupinfo)});
  // It finds the same plug-ins as we have, and some crash when they are started twice.
  if (const auto started = called_entry_points(); !started.empty())
    substitutes.push_back(dlsym_without(started));
  bind_to_itself(own_dupinfo, "fi_", substitutes);
}

}  // namespace

StockLibrary::StockLibrary(const std::string& path) : path_(path), library_(path.c_str()) {
  if (!library_) fail(FI_ENOENT, "{}", library_.error());
  const StockAbi& known = newest_abi_of(library_);
  abi_ = known.abi;
  getinfo_ = required_call<decltype(fi_getinfo)>(library_, "fi_getinfo", known.symbol_version);
  freeinfo_ = required_call<decltype(fi_freeinfo)>(library_, "fi_freeinfo", known.symbol_version);
  fabric_ = required_call<decltype(fi_fabric)>(library_, "fi_fabric", "FABRIC_1.1");
  bind_stock_calls(library_, known);
  api_version_ = std::min(required_call<decltype(fi_version)>(library_, "fi_version", "FABRIC_1.0")(),
                          kNewestApiVersion);
  getinfo(api_version_, nullptr, nullptr, FI_PROV_ATTR_ONLY, nullptr, providers_);
}

int StockLibrary::getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
                          const fi_info* hints, InfoPtr& answer) const {
  fi_info* list = nullptr;
  if (const int result = getinfo_(std::min(version, api_version_), node, service, flags, hints, &list))
    return result;
  const std::unique_ptr<fi_info, decltype(freeinfo_)> theirs(list, freeinfo_);
  InfoList ours;
  for (const fi_info* entry = list; entry != nullptr; entry = entry->next) {
    InfoPtr copy = duplicate(*entry, abi_);
    add_missing_attributes(*copy);
    ours.append(std::move(copy));
  }
  answer = ours.take();
  return 0;
}

std::optional<uint32_t> StockLibrary::version_of(std::string_view provider) const {
  std::optional<uint32_t> version;
  for (const std::string_view layer : split(provider, ';')) {
    const fi_info* entry = providers_.get();
    while (entry != nullptr && !same_ignoring_case(view_of(entry->fabric_attr->prov_name), layer))
      entry = entry->next;
    if (entry == nullptr) return std::nullopt;
    version = entry->fabric_attr->prov_version;
  }
  return version;
}

bool StockLibrary::finds_device(std::string_view provider) const {
  const InfoPtr hints = allocate_info();
  hints->mode = hints->domain_attr->mode = ~uint64_t{0};
  hints->domain_attr->mr_mode = ~(FI_MR_BASIC | FI_MR_SCALABLE);
  set_name(hints->fabric_attr->prov_name, provider);
  InfoPtr answer;
  return version_of(provider) && getinfo(api_version_, nullptr, nullptr, 0, hints.get(), answer) == 0;
}

InfoPtr StockLibrary::ask(std::string_view provider, const Query& query, Objections& objections) const {
  if ((query.flags() & FI_PROV_ATTR_ONLY) != 0) {
    InfoPtr entry = allocate_info();
    set_name(entry->fabric_attr->prov_name, provider);
    entry->fabric_attr->prov_version = version_of(provider).value_or(0);
    return entry;
  }
  // Naming the provider keeps the library's others from the hints, whose handle may be an object of ours.
  // But no hints at all must stay so, for they allow every mode.
  std::string name(provider);
  fi_info hints{};
  fi_fabric_attr fabric{};
  const fi_info* given = query.hints_as_given();
  if (given != nullptr) {
    hints = *given;
    fabric = *query.hints().fabric_attr;
    if (view_of(fabric.prov_name).empty()) fabric.prov_name = name.data();
    hints.fabric_attr = &fabric;
  }
  InfoPtr answer;
  const int result = getinfo(query.version(), query.node(), query.service(), query.flags(),
                             given != nullptr ? &hints : nullptr, answer);
  InfoList kept;
  while (answer != nullptr) {
    InfoPtr entry = pop_front(answer);
    if (has_layers(view_of(entry->fabric_attr->prov_name), provider)) kept.append(std::move(entry));
  }
  if (kept.empty()) {
    objections.add(fmt::format("{} answers \"{}\"; it may say why under FI_LOG_LEVEL=info", path_,
                               fi_strerror(result != 0 ? -result : FI_ENODATA)));
  }
  return kept.take();
}

fid_fabric* StockLibrary::open_fabric(fi_fabric_attr attr, void* context) const {
  attr.api_version = std::min(attr.api_version, api_version_);
  fid_fabric* fabric = nullptr;
  if (const int result = fabric_(&attr, &fabric, context); result != 0)
    fail(-result, "{} could not open a fabric of {}: {}", path_, attr.prov_name, fi_strerror(-result));
  return fabric;
}

int StockLibrary::open(uint32_t version, const char* name, void* attr, size_t attr_size, uint64_t flags,
                       fid** object, void* context) const {
  const auto call = library_.find<decltype(&fi_open)>("fi_open", "FABRIC_1.5");
  if (call == nullptr) return -FI_ENOSYS;
  return call(std::min(version, api_version_), name, attr, attr_size, flags, object, context);
}

std::vector<Parameter> StockLibrary::parameters() const {
  const auto get = library_.find<decltype(&fi_getparams)>("fi_getparams", "FABRIC_1.0");
  const auto release = library_.find<decltype(&fi_freeparams)>("fi_freeparams", "FABRIC_1.0");
  fi_param* list = nullptr;
  int count = 0;
  if (get == nullptr || release == nullptr || get(&list, &count) != 0) return {};
  const std::unique_ptr<fi_param, decltype(&fi_freeparams)> theirs(list, release);
  std::vector<Parameter> ours;
  for (const fi_param& entry : std::span(list, static_cast<size_t>(count)))
    ours.push_back({entry.name, entry.type, std::string(view_of(entry.help_string))});
  return ours;
}

}  // namespace weft
