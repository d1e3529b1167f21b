// Times MPI_Allreduce (float sum, out of place) from C, as a check on the `mpi` baseline.
//
//   mpicc -O2 -o mpi_allreduce scripts/baselines/mpi_allreduce.c
//   mpirun -np 2 ./mpi_allreduce 8 1K 64K 1M 16M
//
// For each size it prints the bytes and the median over samples of the slowest rank's microseconds per
// call. Calls rotate through buffers that are laid out like the harness's (internal/bench/pool.go).

#include <ctype.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kSamples = 21, kCacheLine = 64, kPage = 4096, kHugePage = 2 << 20 };
enum { kPacked = 256, kGuards = 256, kLeastSpan = 32 << 20, kMostSpan = 256 << 20 };
static const double kSampleSeconds = 0.004;

// Each call takes the next slot of both buffers.
typedef struct {
  char *input, *output;
  size_t bytes, stride, slots, next;
} Pool;

static size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

// Returns the bytes that text such as "64K" names, in whole floats, or 0 if MPI cannot take it.
static size_t parse_size(const char *text) {
  static const char kSuffixes[] = "KMG";
  char *end;
  double bytes = strtod(text, &end);
  const char *suffix = *end ? strchr(kSuffixes, toupper((unsigned char)*end)) : NULL;
  if (suffix) {
    bytes *= 1 << 10 * (suffix - kSuffixes + 1);
    end++;
  }
  const double count = bytes / sizeof(float);
  return *end == '\0' && count >= 1 && count <= INT_MAX ? (size_t)count * sizeof(float) : 0;
}

static char *ones(size_t bytes) {
  bytes = round_up(bytes, kHugePage);
  float *values = aligned_alloc(kHugePage, bytes);
  if (!values) {
    fprintf(stderr, "mpi_allreduce: cannot allocate %zu bytes\n", bytes);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  madvise(values, bytes, MADV_HUGEPAGE);
  for (size_t i = 0; i < bytes / sizeof(float); i++) values[i] = 1;
  return (char *)values;
}

// Returns the bytes that calls rotate through: twice the last-level cache, within bounds.
static size_t span(void) {
  const long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (2 * cache > kMostSpan) return cache > kMostSpan ? cache : kMostSpan;
  return 2 * cache > kLeastSpan ? 2 * cache : kLeastSpan;
}

// Returns the distance between slots, with the room that the harness leaves for its guard bytes.
static size_t stride(size_t bytes) {
  size_t align = kCacheLine;
  while (align < kPage && align * 32 <= bytes) align *= 2;
  return round_up(bytes > kPacked ? bytes + kGuards : bytes, align);
}

static Pool new_pool(size_t bytes) {
  Pool pool = {.bytes = bytes, .stride = stride(bytes)};
  pool.slots = round_up(span(), pool.stride) / pool.stride;
  pool.input = ones(pool.slots * pool.stride);
  pool.output = ones(pool.slots * pool.stride);
  return pool;
}

// Returns the seconds that the slowest rank takes for a batch of calls.
static double time_batch(Pool *pool, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  double seconds = -MPI_Wtime();
  for (int i = 0; i < calls; i++) {
    const size_t offset = pool->next * pool->stride;
    if (++pool->next == pool->slots) pool->next = 0;
    MPI_Allreduce(pool->input + offset, pool->output + offset, pool->bytes / sizeof(float), MPI_FLOAT,
                  MPI_SUM, MPI_COMM_WORLD);
  }
  seconds += MPI_Wtime();
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static int ascending(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double median_microseconds(size_t bytes) {
  Pool pool = new_pool(bytes);
  int calls = 1;
  time_batch(&pool, calls);  // sets up connections
  while (time_batch(&pool, calls) < kSampleSeconds) calls *= 2;
  double samples[kSamples];
  for (int i = 0; i < kSamples; i++) samples[i] = time_batch(&pool, calls) / calls * 1e6;
  qsort(samples, kSamples, sizeof samples[0], ascending);
  free(pool.input);
  free(pool.output);
  return samples[kSamples / 2];
}

int main(int argc, char **argv) {
  int valid = argc > 1, rank;
  for (int i = 1; i < argc; i++) valid = valid && parse_size(argv[i]) > 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && !valid) fprintf(stderr, "usage: mpi_allreduce SIZE...  (4 to under 8G: 8, 64K, 1.5M)\n");
  if (rank == 0 && valid) printf("# bytes time_us\n");
  for (int i = 1; valid && i < argc; i++) {
    const size_t bytes = parse_size(argv[i]);
    const double microseconds = median_microseconds(bytes);
    if (rank == 0) printf("%zu %.3f\n", bytes, microseconds);
  }
  MPI_Finalize();
  return valid ? 0 : 2;
}
