#include "weft/report/stragglers.h"

#include <algorithm>

namespace weft::tools {
namespace {

// What the others must lose to a straggler, as a share of the run and in seconds. Less is what any job loses
// to the scheduler and to uneven work.
constexpr double kLeastLoss = 0.05;
constexpr double kLeastLossSeconds = 0.1;
// The more that all wait, the more they differ by chance. So the loss must also be this share of their
// waiting.
constexpr double kLeastShareOfWaiting = 0.2;
// How far it must be ahead of the next process, as a share of that loss.
constexpr double kLeastLead = 1.0 / 3;
// How much of that loss must be put down to it directly.
constexpr double kLeastBlame = 0.25;

std::vector<size_t> neighbours_of(const JobReport& job, const std::vector<size_t>& stragglers, double least) {
  std::vector<bool> straggles(job.processes.size());
  for (const size_t i : stragglers) straggles[i] = true;
  std::vector<double> waited(job.processes.size());
  for (const auto& [ends, pair] : job.pairs) {
    if (straggles[ends.second]) waited[ends.first] += pair.waited;
  }
  std::vector<size_t> neighbours;
  for (size_t i = 0; i < waited.size(); ++i) {
    if (!straggles[i] && waited[i] >= least) neighbours.push_back(i);
  }
  return neighbours;
}

}  // namespace

Stragglers find_stragglers(const JobReport& job) {
  const auto& all = job.processes;
  const double start_up =
      std::ranges::max_element(all, {}, &JobReport::Process::waited_at_start_up)->waited_at_start_up;
  const double least_loss = std::max(kLeastLossSeconds, kLeastLoss * (job.seconds - start_up));

  // One that neither waits nor is waited for has no part in it.
  std::vector<size_t> involved;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].reported && std::max(all[i].waited, all[i].waited_for) >= kLeastBlame * least_loss)
      involved.push_back(i);
  }
  if (involved.size() < 2) return {};
  std::ranges::sort(involved, {}, [&](size_t i) { return all[i].waited; });
  const auto waited = [&](size_t place) { return all[involved[place]].waited; };

  // The widest gap that leaves the stragglers no more than half of the job.
  const auto gap_after = [&](size_t count) { return waited(count) - waited(count - 1); };
  size_t count = 1;
  for (size_t more = 2; more < involved.size() && more <= all.size() / 2; ++more) {
    if (gap_after(more) > gap_after(count)) count = more;
  }

  Stragglers found{.waited = waited(count - 1), .others_waited = waited((count + involved.size() - 1) / 2)};
  const double loss = found.others_waited - found.waited;
  if (loss < std::max(least_loss, kLeastShareOfWaiting * found.others_waited)) return {};
  if (gap_after(count) < kLeastLead * loss) return {};
  // Where workers are busy and only their manager waits, there are no others to speak of.
  if (2 * (involved.size() - count) < all.size()) return {};

  // If a whole host is slow, only the ranks at its edge are waited for, and all of them are named.
  double blame = 0;
  for (size_t place = 0; place < count; ++place) {
    found.processes.push_back(involved[place]);
    blame += all[involved[place]].waited_for;
  }
  if (blame < kLeastBlame * loss) return {};
  std::ranges::sort(found.processes);
  found.neighbours = neighbours_of(job, found.processes, kLeastBlame * loss);
  return found;
}

}  // namespace weft::tools
