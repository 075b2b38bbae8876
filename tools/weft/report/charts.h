// The pictures of the report's page, as inline SVG. Their colours come from the page's style sheet.
#pragma once

#include "weft/report/report.h"

namespace weft::tools {

// For an element's content or a quoted attribute.
std::string escape_html(std::string_view text);

// Heat maps, with a row and a column for each process, or in a large job for each block of them. The
// processes in `marked`, which is sorted, are pointed out.
std::string bytes_map(const JobReport& job);
std::string waits_map(const JobReport& job, std::span<const size_t> marked);
std::string paths_map(const JobReport& job);

std::string size_histogram(const JobReport& job);
// A bar for each process.
std::string waiting_chart(const JobReport& job, std::span<const size_t> marked);

}  // namespace weft::tools
