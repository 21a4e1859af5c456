// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An MPI all-reduce of growing size, and then one-sided sums, with every element checked. */
#include <mpi.h>
#include <stdio.h>

#define MOST (1 << 18)

static long mine[MOST], sums[MOST];

/* Each rank adds its number to a window of every rank. */
static void sum_in_windows(int rank, int ranks)
{
	long *sum, number = rank + 1;
	MPI_Win window;

	MPI_Win_allocate(sizeof(*sum), sizeof(*sum), MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&sum,
			 &window);
	*sum = 0;
	MPI_Win_fence(0, window);
	for (int target = 0; target < ranks; target++)
		MPI_Accumulate(&number, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, window);
	MPI_Win_fence(0, window);
	if (*sum != ranks * (ranks + 1) / 2) {
		printf("rank %d: its window has %ld\n", rank, *sum);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
	MPI_Win_free(&window);
}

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
	sum_in_windows(rank, ranks);
	printf("rank %d of %d: all sums are right\n", rank, ranks);
	return MPI_Finalize();
}
