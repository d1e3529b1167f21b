// Writes and compares messages that are windows of a table. There is no
// arithmetic on elements here: the host's reference fills the table.
//
// Both kernels take blocks of kThreads and any grid. A warp takes one run at a
// time, and block 0 also takes the guards, one byte for each thread.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

// These constants, mix, window and guard_byte have twins in table.go.
constexpr u32 kTableCases = 2048;
constexpr u32 kRunElements = 128;
constexpr u32 kGuard = 128;

constexpr u32 kWarp = 32;
constexpr u32 kThreads = 2 * kGuard;
constexpr u32 kWarps = kThreads / kWarp;

// A position counts the elements, then the guard before them, then the one after.
struct Tally {
  u64 wrong, call, label, count, position, got, want;
};

// Misses of any number of threads. All zero means none.
struct Misses {
  u64 count;
  u64 first_inverted;  // the complement of the lowest position

  __device__ void merge(Misses other) {
    count += other.count;
    if (other.first_inverted > first_inverted) first_inverted = other.first_inverted;
  }
  __device__ void add(u64 position) { merge({1, ~position}); }
};

// Device memory. The last block of each compare_span moves `pending` to `tally`.
struct Ledger {
  Tally tally;
  Misses pending;
  u64 blocks_done;
};

struct Span {
  u8* data;
  const u8* column;  // pinned host memory that never changes
  Ledger* ledger;
  u64 count, key, call;
  u32 label;  // for the tally
  u32 size;
  u32 guards;  // bit 0 for the one before the elements, bit 1 for the one after
  u32 salt;
};

__device__ inline u64 mix(u64 x) {
  constexpr u64 kOdd = 0x9e3779b97f4a7c15;
  x = ((x ^ x >> 32) + 1) * kOdd;
  x = (x ^ x >> 29) * kOdd;
  return x ^ x >> 32;
}

__device__ inline u32 window(u64 key, u64 run) { return mix(key + run) % kTableCases; }

__device__ inline u8 guard_byte(const u8* at, u32 salt) {
  return u8(reinterpret_cast<u64>(at) * 74 + salt) | 1;
}

// Returns the address of the i-th of the 2 * kGuard guard bytes.
__device__ inline u8* guard_at(const Span& s, u32 i) {
  return s.data - kGuard + i + (i < kGuard ? 0 : s.count * s.size);
}

// Tells whether this thread takes the guard byte of its own index.
__device__ inline bool has_guard_byte(const Span& s) {
  return blockIdx.x == 0 && (s.guards >> threadIdx.x / kGuard & 1) != 0;
}

// Passes each of this thread's elements to visit.load, and the result to visit.use.
template <typename T, typename Visit>
__device__ inline void walk_as(const Span& s, Visit visit) {
  const u32 lane = threadIdx.x % kWarp;
  const u64 warps = u64(gridDim.x) * kWarps;
#pragma unroll 1
  for (u64 run = u64(blockIdx.x) * kWarps + threadIdx.x / kWarp; run * kRunElements < s.count; run += warps) {
    const u64 index = run * kRunElements + lane;
    T* element = reinterpret_cast<T*>(s.data) + index;
    const T* expected = reinterpret_cast<const T*>(s.column) + window(s.key, run) + lane;
    // Loading first keeps all of a thread's loads in flight together.
    T values[kRunElements / kWarp];
#pragma unroll
    for (u32 i = 0; i < kRunElements; i += kWarp) {
      values[i / kWarp] = index + i < s.count ? visit.load(element + i, expected + i) : 0;
    }
#pragma unroll
    for (u32 i = 0; i < kRunElements; i += kWarp) {
      if (index + i < s.count) visit.use(element + i, values[i / kWarp], index + i);
    }
  }
}

template <typename Visit>
__device__ inline void walk(const Span& s, Visit visit) {
  if (s.size == 1) walk_as<u8>(s, visit);
  if (s.size == 2) walk_as<u16>(s, visit);
  if (s.size == 4) walk_as<u32>(s, visit);
  if (s.size == 8) walk_as<u64>(s, visit);
}

// Messages bypass L1 (.cg), which leaves it to the table.
struct Writer {
  template <typename T>
  __device__ T load(const T*, const T* expected) {
    return __ldg(expected);
  }
  template <typename T>
  __device__ void use(T* element, T expected, u64) {
    __stcg(element, expected);
  }
};

struct Comparer {
  Misses& misses;

  template <typename T>
  __device__ T load(const T* element, const T* expected) {
    return __ldcg(element) ^ __ldg(expected);
  }
  template <typename T>
  __device__ void use(T*, T difference, u64 index) {
    if (difference != 0) misses.add(index);
  }
};

// Every thread of the block calls it. The result is valid in thread 0.
__device__ inline Misses merge_block(Misses mine) {
  __shared__ Misses of_warp[kWarps];
#pragma unroll 1
  for (u32 step = kWarp / 2; step > 0; step /= 2) {
    mine.merge({__shfl_xor_sync(~0u, mine.count, step), __shfl_xor_sync(~0u, mine.first_inverted, step)});
  }
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = mine;
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (u32 warp = 1; warp < kWarps; warp++) mine.merge(of_warp[warp]);
  }
  return mine;
}

// One thread of each block calls it. It returns the whole grid's misses in the
// block that comes last, leaving the ledger ready for the next kernel, and none
// in the others.
__device__ inline Misses merge_grid(Ledger& ledger, Misses mine) {
  if (mine.count != 0) {
    atomicAdd(&ledger.pending.count, mine.count);
    atomicMax(&ledger.pending.first_inverted, mine.first_inverted);
    __threadfence();
  }
  if (atomicAdd(&ledger.blocks_done, 1ull) != gridDim.x - 1) return {};
  __threadfence();
  ledger.blocks_done = 0;
  return {atomicExch(&ledger.pending.count, 0ull), atomicExch(&ledger.pending.first_inverted, 0ull)};
}

__device__ inline u64 read_bits(const u8* at, u32 size) {
  u64 bits = 0;
#pragma unroll 1
  while (size > 0) bits = bits << 8 | at[--size];
  return bits;
}

// Describes the miss at `position`, but does not count it.
__device__ inline Tally describe(const Span& s, u64 position) {
  Tally t{0, s.call, s.label, s.count, position, 0, 0};
  if (position < s.count) {
    const u64 which = window(s.key, position / kRunElements) + position % kRunElements;
    t.got = read_bits(s.data + position * s.size, s.size);
    t.want = read_bits(s.column + which * s.size, s.size);
  } else {
    const u8* at = guard_at(s, position - s.count);
    t.got = *at;
    t.want = guard_byte(at, s.salt);
  }
  return t;
}

extern "C" __global__ void __launch_bounds__(kThreads) write_span(Span s) {
  walk(s, Writer{});
  if (has_guard_byte(s)) {
    u8* at = guard_at(s, threadIdx.x);
    *at = guard_byte(at, s.salt);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) compare_span(Span s) {
  Misses misses{};
  walk(s, Comparer{misses});
  if (has_guard_byte(s)) {
    const u8* at = guard_at(s, threadIdx.x);
    if (*at != guard_byte(at, s.salt)) misses.add(s.count + threadIdx.x);
  }
  misses = merge_block(misses);
  if (threadIdx.x != 0) return;
  misses = merge_grid(*s.ledger, misses);
  if (misses.count == 0) return;
  Tally& tally = s.ledger->tally;
  if (tally.wrong == 0) tally = describe(s, ~misses.first_inverted);
  tally.wrong += misses.count;
}
