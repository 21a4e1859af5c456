// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An MPI all-reduce of growing size, with every element checked. */
#include <mpi.h>
#include <stdio.h>

#define MOST (1 << 18)

static long mine[MOST], sums[MOST];

int main(int argc, char **argv)
{
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int count = 1; count <= MOST; count *= 8) {
		for (long i = 0; i < count; i++)
			mine[i] = (i + count) * (rank + 1);
		MPI_Allreduce(mine, sums, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		for (long i = 0; i < count; i++) {
			if (sums[i] != (i + count) * ranks * (ranks + 1) / 2) {
				printf("rank %d: element %ld of %d is wrong\n", rank, i, count);
				MPI_Abort(MPI_COMM_WORLD, 1);
			}
		}
	}
	printf("rank %d of %d: all sums are right\n", rank, ranks);
	return MPI_Finalize();
}
