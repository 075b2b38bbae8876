#include "api/catalogue/stock_choice.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "api/plugins/search_path.h"
#include "api/stock/stock_loader.h"
#include "base/config/job_identity.h"
#include "base/os/host.h"
#include "base/os/net/adapter.h"
#include "base/text.h"

namespace weft {
namespace {

// Hardware for which Weft has no transport. psm3 has none of its own: it runs on verbs and on sockets.
struct ForeignDevice {
  std::string_view driver;
  std::string_view description;
  std::string_view providers;  // Best first.
};

constexpr std::array kForeignDevices{ForeignDevice{"efa", "an EFA device", "efa"},
                                     ForeignDevice{"cxi", "a Slingshot device", "cxi"},
                                     ForeignDevice{"hfi1", "an Omni-Path device", "opx,psm2"},
                                     ForeignDevice{"usnic_verbs", "a usNIC device", "usnic"}};

bool is_present(const ForeignDevice& device) {
  static const auto* const drivers = new std::vector(fabric_drivers());
  return std::ranges::find(*drivers, device.driver) != drivers->end();
}

const ForeignDevice* device_needed_by(std::string_view name) {
  for (const ForeignDevice& device : kForeignDevices) {
    if (NameFilter(device.providers).admits_provider(name)) return &device;
  }
  return nullptr;
}

bool is_utility_layer(std::string_view layer) { return layer.starts_with("ofi_"); }

bool has_plugin(std::string_view layer, std::span<const CatalogueEntry> own) {
  return std::ranges::any_of(own, [&](const CatalogueEntry& entry) {
    return entry.plugin != nullptr && has_layers(entry.name, layer);
  });
}

// Whether libfabric may have a provider of this name and we have none. A slip of the keys loads nothing.
bool is_lacking(std::string_view name, std::span<const CatalogueEntry> own) {
  const auto is_ours = [&](std::string_view layers) {
    return std::ranges::any_of(own,
                               [&](const CatalogueEntry& entry) { return has_layers(entry.name, layers); });
  };
  return !is_ours(name) && std::ranges::all_of(split(name, ';'), [&](std::string_view layer) {
    return !has_plugin(layer, own) && (is_ours(layer) || exists_elsewhere(layer));
  });
}

// The layers that a prov_name asks for, without those that it bars.
std::string required_layers(std::string_view wanted) {
  std::string name;
  for (const std::string_view layer : split(wanted, ';')) {
    if (!layer.starts_with('^')) name.append(name.empty() ? "" : ";").append(layer);
  }
  return name;
}

bool environment_may_admit(std::string_view provider) {
  const NameFilter& filter = settings().providers;
  if (filter.excludes() || filter.names().empty()) return filter.admits_provider(provider);
  return std::ranges::any_of(filter.names(),
                             [&](const std::string& name) { return may_yield(provider, name); });
}

std::string why_stock_lacks(const Stock& stock, std::string_view provider) {
  return stock.library ? fmt::format("{} has no {} that runs on this host", stock.library->path(), provider)
                       : stock.absence;
}

// A job that falls back to tcp on such a host must not do so in silence.
void check_served(const ForeignDevice& device, std::span<const std::string_view> providers) {
  static std::array<std::atomic_flag, kForeignDevices.size()> checked;
  if (settings().stock_library == kNoStockLibrary ||
      checked.at(static_cast<size_t>(&device - kForeignDevices.data())).test_and_set()) {
    return;
  }
  const Stock& stock = load_stock();
  const auto serves = [&](std::string_view provider) { return stock.library->finds_device(provider); };
  if (stock.library && std::ranges::any_of(providers, serves)) return;
  // One rank speaks for its host.
  const std::string& job = job_identity().job;
  if (!job.empty() && !claim_on_this_host(fmt::format("weft-unserved/{}/{}", providers.front(), job))) return;
  complain(fmt::format("this host has {}, which only the system's libfabric can use, but {}",
                       device.description, why_stock_lacks(stock, providers.front())));
}

// Collects entries so that no provider is in two of them.
class StockChoice {
 public:
  // Returns false if the library was asked and does not have it.
  bool add(std::string_view name) {
    const auto covers = [&](const CatalogueEntry& entry) { return has_layers(name, entry.name); };
    if (!environment_may_admit(name) || std::ranges::any_of(entries_, covers)) return true;
    const std::optional<StockLibrary>& library = load_stock().library;
    const auto version = library ? library->version_of(name) : std::nullopt;
    if (!library || !version) return false;
    std::erase_if(entries_, [&](const CatalogueEntry& entry) { return has_layers(entry.name, name); });
    entries_.push_back({.name = std::string(name), .version = *version, .stock = &*library});
    return true;
  }

  void add_passed_through() {
    static std::atomic_flag complained;
    for (const std::string_view name : split(settings().stock_providers, ',')) {
      if (!add(name) && !complained.test_and_set())
        complain("FI_WEFT_STOCK_PROVIDERS: " + why_stock_lacks(load_stock(), name));
    }
  }

  void add_for(const ForeignDevice& device, std::string_view wanted, std::span<const CatalogueEntry> own) {
    std::vector<std::string_view> providers = split(device.providers, ',');
    if (std::ranges::any_of(providers, [&](std::string_view name) { return has_plugin(name, own); })) return;
    std::erase_if(providers, [&](std::string_view name) {
      return !may_yield(name, wanted) || !environment_may_admit(name);
    });
    if (providers.empty()) return;
    for (const std::string_view name : providers) add(name);
    check_served(device, providers);
  }

  std::vector<CatalogueEntry> take() { return std::move(entries_); }

 private:
  std::vector<CatalogueEntry> entries_;
};

}  // namespace

std::vector<CatalogueEntry> stock_entries(std::string_view wanted, std::span<const CatalogueEntry> own) {
  StockChoice choice;
  for (const ForeignDevice& device : kForeignDevices) {
    if (is_present(device)) choice.add_for(device, wanted, own);
  }
  choice.add_passed_through();
  if (const NameFilter& filter = settings().providers; !filter.excludes()) {
    for (const std::string& name : filter.names()) {
      if (is_lacking(name, own)) choice.add(name);
    }
  }
  // MPI libraries try the names of hardware on every host, so such a name counts only with its device.
  const std::string named = required_layers(wanted);
  const ForeignDevice* device = device_needed_by(named);
  if (is_lacking(named, own) && (device == nullptr || is_present(*device))) choice.add(named);
  return choice.take();
}

bool is_left_to_stock(std::string_view name) {
  return std::ranges::any_of(split(settings().stock_providers, ','),
                             [&](std::string_view passed) { return has_layers(name, passed); });
}

bool may_yield(std::string_view provider, std::string_view wanted) {
  const bool over_any_core = std::ranges::all_of(split(provider, ';'), is_utility_layer);
  return std::ranges::all_of(split(wanted, ';'), [&](std::string_view layer) {
    return has_layers(provider, layer) || is_utility_layer(layer) ||
           (over_any_core && !layer.starts_with('^'));
  });
}

std::string why_not_from_stock(std::string_view layer) {
  const ForeignDevice* device = device_needed_by(layer);
  const Stock* stock = loaded_stock();
  if (device != nullptr && !is_present(*device))
    return fmt::format("this host lacks {}", device->description);
  return stock != nullptr ? why_stock_lacks(*stock, layer) : "FI_PROVIDER rules it out";
}

}  // namespace weft
