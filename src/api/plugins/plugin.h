#pragma once

#include <rdma/providers/fi_prov.h>

#include "api/discovery/query.h"

// Other people's providers, loaded from *-fi.so files.
namespace weft {

enum class PluginRole { kCore, kUtility, kOffload, kHook };

PluginRole role_of(const fi_provider& plugin);

// The plug-in's answer, each entry with all its attribute structs, or null with the reason in `objections`.
InfoPtr ask_plugin(const fi_provider& plugin, const Query& query, Objections& objections);

// Throws Failure.
fid_fabric* open_plugin_fabric(const fi_provider& plugin, fi_fabric_attr& attr, void* context);

}  // namespace weft
