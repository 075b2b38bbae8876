#include "transport/shm/chooser.h"

#include <gtest/gtest.h>

namespace weft::shm::chooser_test {
namespace {

// The first turn after a change of way is dear, as it is with real caches.
struct Work {
  // Returns the share of turns that went by the alternative.
  double run(int turns, float usual_cost, float alternative_cost) {
    int alternatives = 0;
    for (int turn = 0; turn < turns; ++turn) {
      const bool alternative = chooser.picks_alternative();
      const float warming = std::exchange(last_was_alternative, alternative) == alternative ? 0 : 100;
      alternatives += alternative ? 1 : 0;
      chooser.in_trial() ? chooser.report(warming + (alternative ? alternative_cost : usual_cost))
                         : chooser.pass();
    }
    return static_cast<double>(alternatives) / turns;
  }

  Chooser<3, 0> chooser;
  bool last_was_alternative = false;
};

TEST(Chooser, FollowsTheFasterWayAndSpendsLittleOnTrials) {
  Work work;
  EXPECT_GT(work.run(1000, 2, 1), 0.98);
  work.run(600, 1, 2);
  EXPECT_LT(work.run(1000, 1, 2), 0.02);
  work.run(600, 2, 1);
  EXPECT_GT(work.run(1000, 2, 1), 0.98);
}

TEST(Chooser, KeepsToTheUsualWayWhenTheyTie) { EXPECT_LT(Work().run(1000, 1, 1), 0.02); }

TEST(Chooser, IsNotSwayedByOneTrial) {
  Work work;
  work.run(100, 1, 2);
  while (!work.chooser.in_trial()) work.run(1, 1, 2);
  while (work.chooser.in_trial() && work.run(1, 50, 2) == 0) {
  }
  work.run(2, 50, 2);
  EXPECT_LT(work.run(200, 1, 2), 0.02);
}

}  // namespace
}  // namespace weft::shm::chooser_test
