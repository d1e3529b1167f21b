// A stand-in for libnccl on the mock driver, which moves no data. Like NCCL it reads NCCL_ALGO and
// NCCL_PROTO for each communicator, has only the ring and the tree, and runs the way that its model
// puts first. It appends each communicator's settings to the file that FAKE_LOG names.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int mockBlocks;

typedef struct {
  char bytes[128];
} Id;

typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cgaClusterSize, minCTAs, maxCTAs;
} Config;

typedef struct {
  char algos[256], protos[256];
  int blocks;
} Comm;

typedef struct {
  size_t size;
  unsigned magic, version;
  float time;
} SimInfo;

enum { ownBlocks = 2, invalidUsage = 5 };

static float estimate;

int ncclGetVersion(int *version) {
  *version = atoi(getenv("FAKE_VERSION") ?: "23007");
  return 0;
}

const char *ncclGetErrorString(int result) { return "invalid usage"; }
int ncclGetUniqueId(Id *id) { return 0; }

int ncclCommInitRankConfig(Comm **out, int ranks, Id id, int rank, const Config *config) {
  Comm *c = *out = calloc(1, sizeof *c);
  snprintf(c->algos, sizeof c->algos, "%s", getenv("NCCL_ALGO") ?: "ring,tree");
  snprintf(c->protos, sizeof c->protos, "%s", getenv("NCCL_PROTO") ?: "ll,simple");
  c->blocks = ownBlocks;
  if (config && config->maxCTAs < c->blocks) c->blocks = config->maxCTAs;
  if (config && config->minCTAs > c->blocks) c->blocks = config->minCTAs;
  if (getenv("NCCL_MIN_NCHANNELS")) c->blocks = atoi(getenv("NCCL_MIN_NCHANNELS"));
  if (rank == 0 && getenv("FAKE_LOG")) {
    FILE *log = fopen(getenv("FAKE_LOG"), "a");
    fprintf(log, "%s %s %d\n", c->algos, c->protos, c->blocks);
    fclose(log);
  }
  return 0;
}

int ncclCommInitRank(Comm **out, int ranks, Id id, int rank) {
  return ncclCommInitRankConfig(out, ranks, id, rank, 0);
}

static int allows(const char *list, const char *name) {
  const char *at = strstr(list, name);
  return at && at[strlen(name)] != '1';  // ll is not ll128
}

// The model prefers the ring, and LL up to about 1 MiB. The calls themselves take no time.
static int call(Comm *c, size_t bytes, int hasTree) {
  static const char *protos[] = {"ll", "ll128", "simple"};
  estimate = -1;
  for (int tree = 0; tree <= hasTree; tree++) {
    for (int p = 0; p < 3; p++) {
      float time = (1 + tree) * (5 + 5 * p + bytes / 1e5 * (3 - p) / 2);
      int allowed = allows(c->algos, tree ? "tree" : "ring") && allows(c->protos, protos[p]);
      if (allowed && (estimate < 0 || time < estimate)) estimate = time;
    }
  }
  mockBlocks = bytes < 8 << 10 && !getenv("NCCL_MIN_NCHANNELS") ? 1 : c->blocks;
  return estimate < 0 ? invalidUsage : 0;
}

#define BUFFERS void *src, void *dst, size_t count, int type
int ncclAllReduce(BUFFERS, int op, Comm *c) { return call(c, 4 * count, 1); }
int ncclAllGather(BUFFERS, Comm *c) { return call(c, 8 * count, 0); }
int ncclReduceScatter(BUFFERS, int op, Comm *c) { return call(c, 8 * count, 0); }
int ncclBroadcast(BUFFERS, int root, Comm *c) { return call(c, 4 * count, 0); }
int ncclReduce(BUFFERS, int op, int root, Comm *c) { return call(c, 4 * count, 0); }
int ncclSend(void) { return 0; }
int ncclRecv(void) { return 0; }
int ncclGroupStart(void) { return 0; }
int ncclGroupEnd(void) { return 0; }

int ncclGroupSimulateEnd(SimInfo *info) {
  info->time = estimate;
  return info->size != sizeof *info || info->magic != 0x74685283 ? invalidUsage : 0;
}

int ncclCommDestroy(Comm *c) { return 0; }
int ncclCommAbort(Comm *c) { return 0; }

#ifdef TUNER
const int ncclTunerPlugin_v5;
#endif
