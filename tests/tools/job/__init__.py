"""The suites that start a job, with `weft run` or an MPI launcher."""
