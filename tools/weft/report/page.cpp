#include "weft/report/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "weft/report/charts.h"
#include "weft/report/findings.h"
#include "weft/report/units.h"

namespace weft::tools {
namespace {

constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2330; --faint: #5d6878;
  --line: #e1e5eb; --blank: #f3f5f8; --blue: #17549e; --red: #c2410c; --bar: #93a3b8; }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --card: #1b212a; --ink: #e4e8ee; --faint: #98a3b3;
  --line: #2e3744; --blank: #202732; --blue: #6db1ff; --red: #ff8f57; --bar: #5b6b80; } }
body { max-width: 1180px; margin: 0 auto; padding: 8px 24px 32px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; }
h1 { font-size: 24px; margin: 24px 0 14px; overflow-wrap: anywhere; }
h2 { font-size: 15px; margin: 0; }
.row { display: flex; flex-wrap: wrap; gap: 14px; margin-bottom: 14px; }
section { flex: 1 1 300px; min-width: 0; padding: 14px 18px; background: var(--card);
  border: 1px solid var(--line); border-radius: 8px; }
section > p { margin: 2px 0 8px; color: var(--faint); font-size: 13px; }
.totals { flex: 1.6 1 480px; }
.verdict { border-left: 4px solid var(--bar); }
.verdict.alarm { border-left-color: var(--red); }
.verdict > p { font-size: 15px; margin: 2px 0; }
.verdict > p:first-child { font-size: 19px; font-weight: 600; color: var(--ink); }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 3px 18px; margin: 0; font-size: 14px; }
dt { color: var(--faint); } dd { margin: 0; }
svg { display: block; width: 100%; max-height: 420px; } text { font-size: 11px; fill: var(--faint); }
rect, path { fill: var(--c); } svg g { shape-rendering: crispEdges; }
.grid { stroke: var(--line); } .blank { --c: var(--blank); } .clear { --c: transparent; }
.plain { --c: var(--bar); } .marked { --c: var(--red); }
.p0 { --c: #2a9d8f; } .p1 { --c: #7b61c9; } .p2 { --c: #e0a526; } .p3 { --c: #d1557f; }
.b0, .b1, .b2, .b3, .b4, .b5, .b6, .b7 { --c: var(--blue); }
.w0, .w1, .w2, .w3, .w4, .w5, .w6, .w7 { --c: var(--red); }
.b0, .w0 { opacity: .1; } .b1, .w1 { opacity: .22; } .b2, .w2 { opacity: .35; } .b3, .w3 { opacity: .48; }
.b4, .w4 { opacity: .61; } .b5, .w5 { opacity: .74; } .b6, .w6 { opacity: .87; }
section > .legend { margin: 8px 0 0; text-align: center; } .legend span { margin: 0 4px; white-space: nowrap; }
.legend i { display: inline-block; width: 14px; height: 10px; background: var(--c); }
.scroll { max-height: 430px; overflow: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 10px; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--line); }
th { position: sticky; top: 0; background: var(--card); color: var(--faint); font-weight: 500; }
tr > :first-child, .processes tr > :nth-child(-n+3) { text-align: left; }
tr.marked td { color: var(--red); font-weight: 600; }
</style>
)";

// Only `body` is HTML already.
std::string card(std::string_view heading, std::string_view caption, std::string_view body) {
  return fmt::format("<section><h2>{}</h2><p>{}</p>{}</section>\n", escape_html(heading),
                     escape_html(caption), body);
}

std::string side_by_side(std::string_view cards) {
  return fmt::format("<div class=\"row\">\n{}</div>\n", cards);
}

std::string table_cells(std::string_view tag, std::initializer_list<std::string> texts) {
  std::string html;
  for (const std::string& text : texts) html += fmt::format("<{0}>{1}</{0}>", tag, escape_html(text));
  return html;
}

std::string verdict_cards(const JobReport& job, const Stragglers& stragglers) {
  const bool alarm = !stragglers.processes.empty() || !job.absent_ranks.empty() ||
                     !std::ranges::all_of(job.processes, &JobReport::Process::reported);
  std::string sentences;
  for (const std::string& sentence : conclusions(job, stragglers))
    sentences += fmt::format("<p>{}</p>", escape_html(sentence));
  std::string totals;
  for (const Fact& fact : facts(job))
    totals += fmt::format("<dt>{}</dt><dd>{}</dd>", fact.name, escape_html(fact.text));

  std::string html;
  if (!sentences.empty())
    html += fmt::format(R"(<section class="verdict{}">{}</section>)", alarm ? " alarm" : "", sentences);
  if (!totals.empty()) html += fmt::format("<section class=\"totals\"><dl>{}</dl></section>", totals);
  return html;
}

std::string process_card(const JobReport& job, const Stragglers& stragglers) {
  std::vector<uint64_t> resumed(job.processes.size());
  for (const auto& [ends, pair] : job.pairs) resumed[ends.first] += pair.resumed;
  const auto marked = [&](size_t i) {
    return !job.processes[i].reported || std::ranges::binary_search(stragglers.processes, i);
  };
  // Those that the verdict names come first, where they are seen without scrolling.
  std::string first;
  std::string rest;
  for (size_t i = 0; i < job.processes.size(); ++i) {
    const JobReport::Process& process = job.processes[i];
    std::string row = table_cells("td", {job.name(i), printable(process.host), printable(process.program),
                                         std::to_string(process.pid)});
    if (process.reported) {
      row += table_cells(
          "td",
          {show_count(static_cast<double>(process.messages)), show_bytes(static_cast<double>(process.bytes)),
           show_count(static_cast<double>(process.unexpected)), std::to_string(resumed[i]),
           show_seconds(process.waited), show_share(process.waited, job.seconds),
           process.mostly_for ? job.name(*process.mostly_for) : "", show_seconds(process.waited_for)});
    } else {
      row += R"(<td colspan="8">did not report</td>)";
    }
    (marked(i) ? first : rest) += fmt::format("<tr{}>{}</tr>\n", marked(i) ? R"( class="marked")" : "", row);
  }
  const std::string heading =
      table_cells("th", {"", "host", "program", "pid", "messages", "bytes", "unexpected", "resumed", "waited",
                         "of the run", "mostly for", "was waited for"});
  return card(job.ranked ? "Ranks" : "Processes",
              "What each sent, and how long it waited. Start-up is not counted.",
              fmt::format("<div class=\"scroll\"><table class=\"processes\"><tr>{}</tr>\n{}{}</table></div>",
                          heading, first, rest));
}

std::string job_cards(const JobReport& job) {
  const Stragglers stragglers = find_stragglers(job);
  std::string html =
      fmt::format("<h1>{}</h1>\n", escape_html(job.title())) + side_by_side(verdict_cards(job, stragglers));
  if (!facts(job).empty()) {
    html += side_by_side(card("Time spent waiting",
                              "As a share of the run. Whoever holds the others up waits least.",
                              waiting_chart(job, stragglers.processes)) +
                         card("Message sizes", "The share of all messages. Each bar ends at a power of two.",
                              size_histogram(job)));
    html += side_by_side(
        card("Bytes sent", "From the row to the column. Each shade doubles.", bytes_map(job)) +
        card("Who waited for whom", "The row waited for the column.", waits_map(job, stragglers.processes)) +
        card("Paths", "The transport between each pair.", paths_map(job)));
  }
  return html + side_by_side(process_card(job, stragglers));
}

std::string transport_card(const Report& report) {
  std::string rows = fmt::format("<tr>{}</tr>", table_cells("th", {"", "processes", "sent", "received"}));
  for (const auto& [name, total] : report.transports) {
    rows += fmt::format("<tr>{}</tr>",
                        table_cells("td", {printable(name), std::to_string(total.processes),
                                           show_bytes(static_cast<double>(total.bytes_sent)),
                                           show_bytes(static_cast<double>(total.bytes_received))}));
  }
  return card("Transports", "All traffic, with headers.", fmt::format("<table>{}</table>", rows));
}

}  // namespace

std::string render_page(const Report& report) {
  std::string html = fmt::format("{}<title>{}</title>\n", kPageHead,
                                 report.jobs.empty() ? "Weft" : escape_html(report.jobs.front().title()));
  for (const JobReport& job : report.jobs) html += job_cards(job);
  if (!report.transports.empty()) html += side_by_side(transport_card(report));
  return html + "</html>\n";
}

}  // namespace weft::tools
