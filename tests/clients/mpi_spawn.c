// Spawns a second job, and each rank hears from its twin there. The jobs share nothing but the endpoint
// names that MPI passes between them.

#include <mpi.h>
#include <stdio.h>

enum { GREETING = 4000 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int me = 0;
  int ranks = 0;
  MPI_Comm other_job = MPI_COMM_NULL;
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_get_parent(&other_job);

  int value = GREETING + me;
  if (other_job == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, ranks, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other_job,
                   MPI_ERRCODES_IGNORE);
    value = 0;
    MPI_Recv(&value, 1, MPI_INT, me, 0, other_job, MPI_STATUS_IGNORE);
    printf("rank %d heard %d\n", me, value);
  } else {
    MPI_Ssend(&value, 1, MPI_INT, me, 0, other_job);
  }
  MPI_Comm_disconnect(&other_job);
  MPI_Finalize();
  return value == GREETING + me ? 0 : 1;
}
