// Times MPI_Allreduce (float sum, out of place) from C, with the harness's rotation
// and statistic, to show what the Go binding adds. Arguments: sizes in bytes.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kSpan = 64 << 20, kPacked = 256, kGuards = 256, kSamples = 21, kHugePage = 2 << 20 };

typedef struct {
  char *in, *out;
  long bytes, stride, slots, next;
} Rotation;

static char *filled(long bytes) {
  bytes = (bytes / kHugePage + 1) * kHugePage;
  float *values = aligned_alloc(kHugePage, bytes);
  if (!values) MPI_Abort(MPI_COMM_WORLD, 1);
  madvise(values, bytes, MADV_HUGEPAGE);
  for (long i = 0; i < bytes / 4; i++) values[i] = i % 7 + 1;
  return (char *)values;
}

static Rotation rotation(long bytes) {
  long align = 64;
  while (align < 4096 && align * 32 <= bytes) align *= 2;
  long stride = (bytes + (bytes > kPacked ? kGuards : 0) + align - 1) / align * align,
       slots = (kSpan + stride - 1) / stride;
  return (Rotation){filled(slots * stride), filled(slots * stride), bytes, stride, slots, 0};
}

// Returns the slowest rank's seconds for each call.
static double batch(Rotation *r, long calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (long i = 0; i < calls; i++) {
    long at = r->next * r->stride;
    MPI_Allreduce(r->in + at, r->out + at, r->bytes / 4, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    if (++r->next == r->slots) r->next = 0;
  }
  double each = (MPI_Wtime() - start) / calls;
  MPI_Allreduce(MPI_IN_PLACE, &each, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return each;
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int arg = 1; arg < argc; arg++) {
    Rotation r = rotation(atol(argv[arg]));
    long calls = 1;
    for (int i = 0; i < 4; i++) calls = (long)(4e-3 / batch(&r, calls)) + 1;
    double samples[kSamples];
    for (int i = 0; i < kSamples; i++) samples[i] = batch(&r, calls);
    qsort(samples, kSamples, sizeof samples[0], ascending);
    if (rank == 0) printf("%ld bytes: %.3f us\n", r.bytes, samples[kSamples / 2] * 1e6);
    free(r.in);
    free(r.out);
  }
  return MPI_Finalize();
}
