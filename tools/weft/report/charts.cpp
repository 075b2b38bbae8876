#include "weft/report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "weft/report/findings.h"
#include "weft/report/units.h"

namespace weft::tools {
namespace {

// Lengths are in the units of each picture's viewBox, which are about a pixel.
constexpr double kMapSide = 300;
constexpr double kMapMargin = 40;
constexpr double kPlotWidth = 460;
constexpr double kPlotHeight = 160;
constexpr double kPlotMargin = 46;

// These two bound the size of the page.
constexpr size_t kMostBlocks = 256;
constexpr size_t kMostTooltips = 4096;
// The style sheet has a class for each.
constexpr int kShades = 8;
constexpr size_t kPathColours = 4;

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escape_html(text));
}

// A triangle with its tip at the point. It points up if `direction` is 1, and down if -1.
std::string pointer(double x, double y, int direction) {
  return fmt::format(R"(<path class="marked" d="M{:.1f} {:.1f}l5 {}h-10z"/>)", x, y, 8 * direction);
}

// The processes along an axis, in blocks of equal size.
class Axis {
 public:
  explicit Axis(const JobReport& job)
      : job_(job), block_((job.processes.size() + kMostBlocks - 1) / kMostBlocks) {}

  [[nodiscard]] size_t size() const { return place_of(job_.processes.size() - 1) + 1; }
  [[nodiscard]] size_t place_of(size_t process) const { return process / block_; }

  [[nodiscard]] std::vector<size_t> processes_at(size_t place) const {
    std::vector<size_t> some(std::min(block_, job_.processes.size() - place * block_));
    std::iota(some.begin(), some.end(), place * block_);
    return some;
  }

  [[nodiscard]] std::string name(size_t place) const { return job_.names(processes_at(place)); }

  // Empty at most places of a long axis.
  [[nodiscard]] std::string tick(size_t place) const {
    const size_t most = job_.ranked ? 8 : 5;
    size_t step = 1;
    for (int i = 0; step * most < size(); ++i)
      step = i % 3 == 1 ? step * 5 / 2 : step * 2;  // 1, 2, 5, 10, ...
    if (place % step != 0) return {};
    const JobReport::Process& first = job_.processes[place * block_];
    return job_.ranked ? std::to_string(*first.rank) : std::to_string(first.pid);
  }

 private:
  const JobReport& job_;
  size_t block_;
};

using Cells = std::map<std::pair<size_t, size_t>, JobReport::Pair>;

Cells cells_of(const JobReport& job, const Axis& axis) {
  Cells cells;
  for (const auto& [ends, pair] : job.pairs) {
    JobReport::Pair& cell = cells[{axis.place_of(ends.first), axis.place_of(ends.second)}];
    cell.messages += pair.messages;
    cell.bytes += pair.bytes;
    cell.waited += pair.waited;
    cell.resumed += pair.resumed;
    cell.transports.insert(pair.transports.begin(), pair.transports.end());
  }
  return cells;
}

// A cell's class in the style sheet, or nothing to leave it blank; and its tooltip.
struct Paint {
  std::string colour;
  std::string detail;
};

std::string heat_map(const Axis& axis, const Cells& cells, std::string_view relation,
                     const std::function<Paint(const JobReport::Pair&)>& paint,
                     std::span<const size_t> marked = {}) {
  const size_t size = axis.size();
  const double cell_side = kMapSide / static_cast<double>(size);
  std::string svg = fmt::format(R"(<svg viewBox="{} -20 {} {}" role="img">)", -kMapMargin,
                                kMapSide + kMapMargin + 10, kMapSide + 32);
  for (const size_t process : marked)
    svg += pointer((static_cast<double>(axis.place_of(process)) + 0.5) * cell_side, kMapSide + 2, 1);
  for (size_t place = 0; place < size; ++place) {
    const std::string tick = axis.tick(place);
    const double middle = (static_cast<double>(place) + 0.5) * cell_side;
    if (!tick.empty()) svg += label(middle, -6, "middle", tick) + label(-6, middle + 4, "end", tick);
  }

  // Large cells have a gap between them. Small ones overlap a little, so that a lone one can be seen.
  const double side = cell_side >= 8 ? 1 - 1.5 / cell_side : std::max(1.0, 2 / cell_side);
  svg += fmt::format(R"svg(<g transform="scale({0:.4f})"><rect class="blank" width="{1}" height="{1}"/>)svg",
                     cell_side, size);
  std::map<std::string, std::string> outlines;
  for (const auto& [place, cell] : cells) {
    const auto [row, column] = place;
    const Paint look = paint(cell);
    if (look.colour.empty()) continue;
    if (cells.size() > kMostTooltips) {
      outlines[look.colour] += fmt::format("M{} {}h1v1h-1z", column, row);
      continue;
    }
    svg += fmt::format(
        R"(<rect class="{0}" x="{1:.2f}" y="{2:.2f}" width="{3:.2f}" height="{3:.2f}"><title>{4}</title></rect>)",
        look.colour, static_cast<double>(column) + (1 - side) / 2, static_cast<double>(row) + (1 - side) / 2,
        side,
        escape_html(fmt::format("{} {} {}: {}", axis.name(row), relation, axis.name(column), look.detail)));
  }
  for (const auto& [colour, outline] : outlines)
    svg += fmt::format(R"(<path class="{}" d="{}"/>)", colour, outline);
  return svg + "</g></svg>";
}

// `level` runs from 0 to 1.
std::string shade(char hue, double level) {
  return fmt::format("{}{}", hue, std::clamp(static_cast<int>(level * kShades), 0, kShades - 1));
}

std::string shade_legend(char hue, std::string_view least, std::string_view most) {
  std::string swatches;
  for (int i = 0; i < kShades; ++i) swatches += fmt::format(R"(<i class="{}{}"></i>)", hue, i);
  return fmt::format(R"(<p class="legend">{} <span>{}</span> {}</p>)", escape_html(least), swatches,
                     escape_html(most));
}

struct Bar {
  double value = 0;
  std::string tick;
  std::string tooltip;
  std::string_view colour;
};

// Values are percentages.
std::string bar_chart(std::span<const Bar> bars) {
  const double highest = std::ranges::max_element(bars, {}, &Bar::value)->value;
  int step = 25;
  for (const int finer : {20, 10, 5, 2, 1}) {
    if (highest <= 4 * finer) step = finer;
  }
  const int top = step * std::max(1, static_cast<int>(std::ceil(highest / step)));
  const auto y_of = [&](double value) { return kPlotHeight * (1 - value / top); };

  std::string svg = fmt::format(R"(<svg viewBox="{} -10 {} {}" role="img">)", -kPlotMargin,
                                kPlotWidth + kPlotMargin + 16, kPlotHeight + 32);
  for (int line = 0; line <= top; line += step) {
    svg += fmt::format(R"(<path class="grid" d="M0 {:.1f}h{}"/>)", y_of(line), kPlotWidth);
    svg += label(-6, y_of(line) + 4, "end", fmt::format("{}%", line));
  }
  const double pitch = kPlotWidth / static_cast<double>(bars.size());
  const double width = pitch < 5 ? pitch : std::min(0.8 * pitch, 56.0);
  for (size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    const double middle = (static_cast<double>(i) + 0.5) * pitch;
    // The whole column shows the tooltip, since the bar that matters is the shortest.
    const auto column = [&](std::string_view colour, double y) {
      return fmt::format(R"(<rect class="{}" x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}"/>)", colour,
                         middle - width / 2, y, width, kPlotHeight - y);
    };
    svg += fmt::format("<g><title>{}</title>{}{}</g>", escape_html(bar.tooltip), column("clear", 0),
                       column(bar.colour, std::min(y_of(bar.value), kPlotHeight - (bar.value > 0 ? 1 : 0))));
    if (bar.colour == "marked") svg += pointer(middle, -2, -1);
    if (!bar.tick.empty()) svg += label(middle, kPlotHeight + 16, "middle", bar.tick);
  }
  return svg + "</svg>";
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

std::string bytes_map(const JobReport& job) {
  const Axis axis(job);
  const Cells cells = cells_of(job, axis);
  double most = 1;
  for (const auto& [place, cell] : cells) most = std::max(most, static_cast<double>(cell.bytes));
  // Each shade is twice the one before, so that control traffic does not hide the pattern of the data.
  const auto paint = [&](const JobReport::Pair& cell) -> Paint {
    if (cell.messages == 0) return {};
    const auto bytes = static_cast<double>(cell.bytes);
    return {shade('b', 1 + std::log2(std::max(bytes, 1.0) / most) / kShades),
            fmt::format("{} in {}", show_bytes(bytes), show_number_of(cell.messages, "message"))};
  };
  return heat_map(axis, cells, "to", paint) +
         shade_legend('b', "under " + show_bytes(std::ceil(most / (1 << (kShades - 1)))), show_bytes(most));
}

std::string waits_map(const JobReport& job, std::span<const size_t> marked) {
  const Axis axis(job);
  const Cells cells = cells_of(job, axis);
  double most = 0;
  for (const auto& [place, cell] : cells) most = std::max(most, cell.waited);
  const auto paint = [&](const JobReport::Pair& cell) -> Paint {
    if (cell.waited <= 0) return {};
    return {shade('w', cell.waited / most), show_seconds(cell.waited)};
  };
  return heat_map(axis, cells, "waited for", paint, marked) + shade_legend('w', "0", show_seconds(most));
}

std::string paths_map(const JobReport& job) {
  const Axis axis(job);
  const Cells cells = cells_of(job, axis);
  std::map<std::string, std::string> colours;
  for (const auto& [place, cell] : cells) {
    if (!cell.transports.empty()) colours[path_of(cell)];
  }
  std::string legend;
  for (size_t i = 0; auto& [path, colour] : colours) {
    colour = fmt::format("p{}", i++ % kPathColours);
    legend += fmt::format(R"(<span><i class="{}"></i> {}</span> )", colour, escape_html(path));
  }
  const auto paint = [&](const JobReport::Pair& cell) -> Paint {
    if (cell.transports.empty()) return {};
    const std::string path = path_of(cell);
    return {colours[path], cell.resumed == 0
                               ? path
                               : fmt::format("{}, resumed {}", path, show_number_of(cell.resumed, "time"))};
  };
  return heat_map(axis, cells, "and", paint) + fmt::format(R"(<p class="legend">{}</p>)", legend);
}

std::string size_histogram(const JobReport& job) {
  if (job.sizes.empty()) return {};
  // Class 0 is the empty messages, and class n those of up to 2^(n-1) bytes.
  const auto class_of = [](uint64_t up_to) { return static_cast<size_t>(std::bit_width(up_to)); };
  constexpr size_t kFewestClasses = 12;
  std::vector<uint64_t> messages(std::max(kFewestClasses, class_of(job.sizes.rbegin()->first) + 1));
  double all = 0;
  for (const auto& [up_to, count] : job.sizes) {
    messages[class_of(up_to)] += count;
    all += static_cast<double>(count);
  }
  const size_t tick_step = (messages.size() + 7) / 8;
  std::vector<Bar> bars;
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string up_to = show_bytes(i == 0 ? 0 : std::ldexp(1, static_cast<int>(i) - 1));
    bars.push_back({100 * static_cast<double>(messages[i]) / all, i % tick_step == 1 ? up_to : "",
                    fmt::format("up to {}: {}", up_to, show_number_of(messages[i], "message")), "b5"});
  }
  return bar_chart(bars);
}

std::string waiting_chart(const JobReport& job, std::span<const size_t> marked) {
  const Axis axis(job);
  std::vector<Bar> bars;
  for (size_t place = 0; place < axis.size(); ++place) {
    // A block shows its shortest wait, since that is the mark of a straggler.
    const size_t shown =
        std::ranges::min(axis.processes_at(place), {}, [&](size_t i) { return job.processes[i].waited; });
    const JobReport::Process& process = job.processes[shown];
    bars.push_back({job.seconds > 0 ? std::min(100.0, 100 * process.waited / job.seconds) : 0,
                    axis.tick(place),
                    fmt::format("{}: {}", job.name(shown),
                                process.reported ? show_seconds(process.waited) : "did not report"),
                    std::ranges::binary_search(marked, shown) ? "marked" : "plain"});
  }
  return bar_chart(bars);
}

}  // namespace weft::tools
