// A libcuda and libnvidia-ml whose machine is set by MOCK_* variables:
//
//   GPUS      the visible GPUs, a digit each, in CUDA's order (01)
//   VERSION   of the driver API (12080)
//   INIT      cuInit's status (0)
//   ARCH      the compute capability (90)
//   MPS       1 if it is on
//   ISLAND    GPUs have peer access within each run of so many; 1 for none (10)
//   CONTEXT   the status of opening a context (0)
//   IMPORT    the status of opening an IPC handle (0)
//   EXPORT    the status of making one (0)
//   GARBAGE   1 if an opened handle leads to other memory
//   SLOW      peer or pinned: the path on which ring and direct kernels take 1 ms (pinned)
//   ALLOC     the most MiB that one allocation can have (60 GiB)
//   COPY      1 if copies on a stream are made
//   NVML      nvmlInit's status (0)
//   NVLINKS   active on each GPU (0); GPU 2 has one fewer
//   SWITCH    1 if they lead to switches, else GPUs 2n and 2n+1 are joined. Without
//             switches, a GPU can have 8 peers
//   VM        1 if what the NVLinks lead to is hidden
//   RATE      the one field that gives a link's rate: 164, 90, or 84 for each link's own (164)
//   FABRIC    the state of joining an NVLink fabric: 3 is done, 4 is done with an error (0)
//   CLUSTER   every byte of that fabric's UUID (1)
//   CLIQUE    the clique in it (0)
//   WIDTH     PCIe lanes in use, of 16
//   GEN       the PCIe generation in use, of 4
//   THROTTLE  the mask of reasons for which the SM clock is low (0)
//   ERRORS    how much some error counters rise with each reading (none can be read)
//   PROCESS   the PID of a process that is on every GPU
//
// GPU n is at 0000:An:00.0, and every byte of its UUID is n.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int setting(const char *name, int fallback) {
  const char *value = getenv(name);
  return value ? atoi(value) : fallback;
}

static const char *visible(void) {
  const char *value = getenv("MOCK_GPUS");
  return value ? value : "01";
}

static int answer(int *out, int value) {
  *out = value;
  return 0;
}

int cuInit(unsigned flags) { return *visible() ? setting("MOCK_INIT", 0) : 100; }
int cuDriverGetVersion(int *out) { return answer(out, setting("MOCK_VERSION", 12080)); }
int cuGetErrorName(int status, const char **name) { return 1; }
int cuDeviceGetCount(int *out) { return answer(out, strlen(visible())); }
int cuDeviceGet(int *out, int ordinal) { return answer(out, visible()[ordinal] - '0'); }
int cuDeviceGetName(char *out, int size, int gpu) { return snprintf(out, size, "Mock GPU") < 0; }
int cuDeviceGetPCIBusId(char *out, int size, int gpu) {
  return snprintf(out, size, "0000:A%d:00.0", gpu) < 0;
}
int cuDeviceGetUuid_v2(char *out, int gpu) { return !memset(out, gpu, 16); }
int cuDeviceCanAccessPeer(int *out, int gpu, int peer) {
  return answer(out, gpu != peer && gpu / setting("MOCK_ISLAND", 10) == peer / setting("MOCK_ISLAND", 10));
}
int cuDevicePrimaryCtxRetain(void **out, int gpu) { return setting("MOCK_CONTEXT", 0); }

// An allocation is a memfd, whose first page holds the handle.
typedef struct {
  char path[56];
  size_t bytes;
} Handle;

enum { page = 4096, outOfMemory = 2, tooManyPeers = 711 };

static int map(char **out, int fd, size_t bytes, int flags) {
  char *start = mmap(0, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);
  *out = start + page;
  return start == MAP_FAILED ? outOfMemory : 0;
}

int cuMemAlloc_v2(char **out, size_t bytes) {
  if (bytes >> 20 > setting("MOCK_ALLOC", 60 << 10)) return outOfMemory;
  int fd = memfd_create("mock", MFD_CLOEXEC);
  if (ftruncate(fd, page + bytes) || map(out, fd, bytes, 0)) return outOfMemory;
  Handle *handle = (Handle *)(*out - page);
  handle->bytes = bytes;
  return snprintf(handle->path, sizeof handle->path, "/proc/%d/fd/%d", getpid(), fd) < 0;
}

// This is asked only about memory that was freed, whose addresses are never used again.
int cuPointerGetAttribute(int *out, int attribute, char *addr) { return 1; }

int cuIpcGetMemHandle(Handle *out, char *addr) {
  *out = *(Handle *)(addr - page);
  return setting("MOCK_EXPORT", 0);
}

// The memory that is open on the slow path.
enum { mostSlow = 64 };
static struct {
  char *start;
  size_t bytes;
} slow[mostSlow];

static int isSlow(const char *path) { return strcmp(getenv("MOCK_SLOW") ?: "pinned", path) == 0; }

// Sets the entry that starts at old, which is null for a new one.
static int setSlow(char *old, char *start, size_t bytes) {
  for (int i = 0; i < mostSlow; i++) {
    if (slow[i].start != old) continue;
    slow[i].start = start, slow[i].bytes = bytes;
    break;
  }
  return 0;
}

static int imports;

int cuIpcOpenMemHandle_v2(char **out, Handle handle, unsigned flags) {
  if (setting("MOCK_IMPORT", 0)) return setting("MOCK_IMPORT", 0);
  if (imports == 8 && !setting("MOCK_SWITCH", 0)) return tooManyPeers;
  imports++;
  int status =
      map(out, open(handle.path, O_RDWR), handle.bytes, setting("MOCK_GARBAGE", 0) ? MAP_ANONYMOUS : 0);
  return status == 0 && isSlow("peer") ? setSlow(0, *out, handle.bytes) : status;
}

int cuIpcCloseMemHandle(char *addr) { return setSlow(addr, 0, 0) || imports-- == 0; }
int cuMemHostRegister_v2(char *addr, size_t bytes, unsigned flags) {
  return isSlow("pinned") ? setSlow(0, addr, bytes) : 0;
}
int cuMemHostUnregister(char *addr) { return setSlow(addr, 0, 0); }
int cuMemHostAlloc(void **out, size_t bytes, unsigned flags) { return !(*out = malloc(bytes)); }
int cuMemHostGetDevicePointer_v2(void **out, void *host, unsigned flags) { return !(*out = host); }
int cuMemcpy(void *to, const void *from, size_t bytes) { return !memmove(to, from, bytes); }

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream) {
  return setting("MOCK_COPY", 0) ? cuMemcpy(to, from, bytes) : 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out, void *kernel, int threads, size_t shared) {
  return answer(out, 1024 / threads);
}

// What is known of a kernel.
enum { other, probe, ringOrDirect };

int cuModuleGetFunction(long *out, void *module, const char *name) {
  *out = !strcmp(name, "probe")                           ? probe
         : strstr(name, "ring") || strstr(name, "direct") ? ringOrDirect
                                                          : other;
  return 0;
}

// Whether a Call of kernels/cuda/call.cuh, up to the end of its links, points at slow memory.
static int usesSlow(char **call) {
  for (int word = 0; word < 42; word++) {
    for (int i = 0; i < mostSlow; i++) {
      if ((size_t)call[word] - (size_t)slow[i].start < slow[i].bytes) return 1;
    }
  }
  return 0;
}

int cuLaunchKernelEx(void *config, long kernel, long ***arguments, void **extra) {
  if (kernel == probe) *arguments[0][0] = *arguments[0][1];
  if (kernel == ringOrDirect && usesSlow((char **)arguments[0])) usleep(1000);
  return 0;
}

// A stand-in for a library sets this. A graph then holds one kernel of so many blocks.
int mockBlocks;

int cuGraphGetNodes(void *graph, void **nodes, size_t *count) {
  *count = mockBlocks > 0;
  return 0;
}

int cuGraphKernelNodeGetParams_v2(void *node, int *params) {
  params[2] = mockBlocks, params[3] = params[4] = 1;
  return 0;
}

int cuMemGetInfo_v2(size_t *unused, size_t *total) {
  *unused = *total = 60ul << 30;
  return 0;
}

int cuDeviceGetAttribute(int *out, int attribute, int gpu) {
  switch (attribute) {
    case 16:
      return answer(out, 132);
    case 38:
      return answer(out, 50 << 20);
    case 75:
      return answer(out, setting("MOCK_ARCH", 90) / 10);
    case 76:
      return answer(out, setting("MOCK_ARCH", 90) % 10);
    case 97:
      return answer(out, 227 << 10);
    case 133:
      return setting("MOCK_VERSION", 12080) < 12030 ? 1 : answer(out, setting("MOCK_MPS", 0));
  }
  return answer(out, 0);
}

// An NVML handle is the GPU's number.

enum { notSupported = 3 };

struct pciInfo {
  char legacy[16];
  unsigned domain, bus, device, id, subsystem;
  char text[32];
};

struct fieldValue {
  unsigned field, scope;
  long long timestamp, latency;
  int type, status;
  union {
    unsigned narrow;
    unsigned long long wide;
  } value;
};

struct processInfo {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpuInstance, computeInstance;
};

int nvmlInit_v2(void) { return setting("MOCK_NVML", 0); }
const char *nvmlErrorString(int status) { return "mock failure"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return snprintf(out, size, "570.86.15") < 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *pci, long *out) {
  return sscanf(pci, "0000:a%ld:00.0", out) != 1;
}
int nvmlDeviceGetMaxPcieLinkGeneration(long gpu, int *out) { return answer(out, 4); }
int nvmlDeviceGetCurrPcieLinkGeneration(long gpu, int *out) { return answer(out, setting("MOCK_GEN", 4)); }
int nvmlDeviceGetMaxPcieLinkWidth(long gpu, int *out) { return answer(out, 16); }
int nvmlDeviceGetCurrPcieLinkWidth(long gpu, int *out) { return answer(out, setting("MOCK_WIDTH", 16)); }

int nvmlDeviceGetMaxClockInfo(long gpu, int domain, int *out) {
  return answer(out, domain == 2 ? 2619 : 1980);
}

int nvmlDeviceGetClockInfo(long gpu, int domain, int *out) {
  return domain == 1 && setting("MOCK_THROTTLE", 0) ? answer(out, 345)
                                                    : nvmlDeviceGetMaxClockInfo(gpu, domain, out);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(long gpu, unsigned long long *out) {
  *out = setting("MOCK_THROTTLE", 0);
  return 0;
}

int nvmlDeviceGetNvLinkState(long gpu, int link, int *out) {
  int links = setting("MOCK_NVLINKS", 0);
  return link < links ? answer(out, gpu != 2 || link > 0) : notSupported;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(long gpu, int link, int *out) {
  return answer(out, setting("MOCK_VM", 0) ? 0xff : setting("MOCK_SWITCH", 0) ? 2 : 0);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(long gpu, int link, struct pciInfo *out) {
  *out = (struct pciInfo){.bus = setting("MOCK_VM", 0) ? 0xff : 0xa0 + (gpu ^ 1)};
  return 0;
}

// PCIe replays, the nanoseconds throttled by heat and the last NVLink's CRC errors rise. ECC is off.
static void countErrors(int count, struct fieldValue *v) {
  static unsigned long long errors = 7;
  int links = setting("MOCK_NVLINKS", 0);
  if (count > 1) errors += setting("MOCK_ERRORS", 0);
  for (; count > 0; count--, v++) {
    v->status = 0;
    v->type = 3;
    switch (v->field) {
      case 3:
        v->value.wide = -1;
        break;
      case 75:
        v->value.wide = errors * 1000000000;
        break;
      case 91:
        v->value.wide = links;
        break;
      case 94:
        v->type = 1, v->value.wide = errors | errors << 32;
        break;
      case 163:
        v->value.wide = v->scope == links - 1 ? errors : 0;
        break;
      default:
        v->status = notSupported, v->value.wide = errors;
    }
  }
}

int nvmlDeviceGetFieldValues(long gpu, int count, struct fieldValue *v) {
  int rate = setting("MOCK_RATE", 164);
  if (rate == 84) rate = v->scope < 6 ? 84 + v->scope : 132 + v->scope - 6;
  v->status = v->field == rate ? 0 : notSupported;
  v->type = 1;
  v->value.wide = -1;
  v->value.narrow = 25000;
  if (getenv("MOCK_ERRORS")) countErrors(count, v);
  return 0;
}

struct fabricInfo {
  unsigned version;
  unsigned char cluster[16];
  int status;
  unsigned clique;
  unsigned char state;
  unsigned health;
};

int nvmlDeviceGetGpuFabricInfoV(long gpu, struct fabricInfo *out) {
  int state = setting("MOCK_FABRIC", 0);
  if (out->version != (sizeof *out | 2 << 24)) return 25;  // a mismatch of versions
  memset(out, 0xff, sizeof *out);
  memset(out->cluster, setting("MOCK_CLUSTER", 1), sizeof out->cluster);
  out->state = state > 3 ? 3 : state, out->status = state > 3, out->clique = setting("MOCK_CLIQUE", 0);
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, int *count, struct processInfo *out) {
  *out = (struct processInfo){.pid = setting("MOCK_PROCESS", 0), .bytes = 5ul << 30};
  return answer(count, out->pid != 0);
}
