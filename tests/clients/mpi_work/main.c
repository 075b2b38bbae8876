// Ordinary MPI work on 2 to 8 ranks, with every value checked.
//
//   mpi_work [SECTION...]
//
// No arguments, or "all", runs every section but two, which run only when named. MPI_THREAD_MULTIPLE, for
// "threads", changes what the MPI asks of libfabric for the whole run. Open MPI passes "matched" on no
// libfabric without the shim of `weft run`.

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "sections.h"

enum ExitStatus { ALL_CORRECT, WRONG_VALUE, BAD_USAGE, HUNG };
enum { SECONDS_PER_SECTION = 60 };

static struct Section {
  const char* name;
  void (*run)(void);
  bool chosen;
} sections[] = {
    {"p2p", test_p2p},
    {"self", test_self},
    {"order", test_order},
    {"ssend", test_ssend},
    {"probe", test_probe},
    {"matched", test_matched},
    {"cancel", test_cancel},
    {"datatypes", test_datatypes},
    {"unexpected", test_unexpected},
    {"preposted", test_preposted},
    {"comms", test_comms},
    {"collectives", test_collectives},
    {"jacobi", test_jacobi},
    {"send_and_leave", test_send_and_leave},
    {"threads", test_threads},
    {"rma_fence", test_rma_fence},
    {"rma_lock", test_rma_lock},
    {"rma_flavors", test_rma_flavors},
    {"truncate", test_truncation},  // last, because mishandling it can spoil the connection
};

static int wanted_thread_level = MPI_THREAD_SINGLE;
static char hang_report[64];

static void report_hang(int signal_number) {
  (void)signal_number;
  if (me != 0) sleep(2);  // rank 0 should be the one that reports
  const ssize_t written = write(STDOUT_FILENO, hang_report, strlen(hang_report));
  (void)written;
  _exit(HUNG);
}

static void watch(const char* name) {
  snprintf(hang_report, sizeof hang_report, "%-15s HANG\n", name);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_hang}, NULL);
  alarm(SECONDS_PER_SECTION);
}

static bool choose(const char* name) {
  bool known = false;
  for (int i = 0; i < COUNT(sections); ++i) {
    const bool threaded = sections[i].run == test_threads;
    const bool only_by_name = threaded || sections[i].run == test_matched;
    if (strcmp(name, "all") == 0 ? only_by_name : strcmp(name, sections[i].name) != 0) continue;
    sections[i].chosen = known = true;
    if (threaded) wanted_thread_level = MPI_THREAD_MULTIPLE;
  }
  if (known) return true;
  fprintf(stderr, "mpi_work: no section %s; there are: all", name);
  for (int i = 0; i < COUNT(sections); ++i) fprintf(stderr, " %s", sections[i].name);
  fputc('\n', stderr);
  return false;
}

static bool passes(const struct Section* section) {
  const double start = MPI_Wtime();
  watch(section->name);
  skipped = NULL;
  section->run();
  int wrong = take_complaints();
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (me == 0) {
    if (wrong) {
      printf("%-15s FAIL  %d wrong\n", section->name, wrong);
    } else if (skipped) {
      printf("%-15s skip  %s\n", section->name, skipped);
    } else {
      printf("%-15s ok    %.2f s\n", section->name, MPI_Wtime() - start);
    }
    fflush(stdout);
  }
  return wrong == 0;
}

static enum ExitStatus run_chosen(void) {
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2 || ranks > MAX_RANKS) {
    if (me == 0) fprintf(stderr, "mpi_work: needs 2 to %d ranks\n", MAX_RANKS);
    return BAD_USAGE;
  }
  left = (me + ranks - 1) % ranks;
  right = (me + 1) % ranks;

  enum ExitStatus status = ALL_CORRECT;
  for (int i = 0; i < COUNT(sections); ++i)
    if (sections[i].chosen && !passes(&sections[i])) status = WRONG_VALUE;
  return status;
}

int main(int argc, char** argv) {
  if (argc == 1) choose("all");
  for (int i = 1; i < argc; ++i)
    if (!choose(argv[i])) return BAD_USAGE;

  watch("MPI_Init");
  MPI_Init_thread(&argc, &argv, wanted_thread_level, &thread_level);
  const enum ExitStatus status = run_chosen();
  watch("MPI_Finalize");
  MPI_Finalize();
  return status;
}
