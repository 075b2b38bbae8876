// An MPI program in which one rank holds up the rest, for `weft run --report` to name.
//
//   mpi_slow_rank RANK
//
// A token goes round the ring from that rank, so only its neighbour waits for it directly. If there is no
// such rank, all wait for ever.
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { kLaps = 8, kDelayMicroseconds = 100000 };

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  int token = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int slow = argc > 1 ? atoi(argv[1]) : 0;
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;

  for (int lap = 0; lap < kLaps; ++lap) {
    if (rank == slow) {
      usleep(kDelayMicroseconds);
      MPI_Send(&token, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
    }
    MPI_Recv(&token, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != slow) MPI_Send(&token, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
