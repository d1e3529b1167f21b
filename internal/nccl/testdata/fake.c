// A stand-in for libnccl that needs no GPU. It checks how arguments arrive, and
// reports what it saw through ncclGetLastError.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  char bytes[128];
} Id;

static char said[256];

int ncclGetVersion(int *version) {
  printf("NCCL version line\n");
  fflush(stdout);
  *version = VERSION;
  return 0;
}

const char *ncclGetErrorString(int result) { return result == 4 ? "invalid argument" : "other"; }
const char *ncclGetLastError(void *comm) { return said; }

int ncclGetUniqueId(Id *id) {
  for (int i = 0; i < 128; i++) id->bytes[i] = (char)(i + 1);
  return 0;
}

int ncclCommInitRank(uintptr_t *comm, int ranks, Id id, int rank) {
  for (int i = 0; i < 128; i++) {
    if (id.bytes[i] != (char)(i + 1)) return 4;
  }
  *comm = 100 * ranks + rank;
  return 0;
}

int ncclAllReduce(uintptr_t src, uintptr_t dst, size_t count, int type, int op, uintptr_t comm,
                  uintptr_t stream) {
  const char *shared = getenv("NCCL_MULTI_RANK_GPU_ENABLE");
  snprintf(said, sizeof said, "src %zu dst %zu count %zu type %d op %d comm %zu stream %zu shared %s", src,
           dst, count, type, op, comm, stream, shared ? shared : "unset");
  return 4;
}

int ncclCommDestroy(void *comm) { return 0; }
int ncclCommAbort(void *comm) { return 0; }
int ncclGroupStart(void) { return 0; }
int ncclGroupEnd(void) { return 0; }
