// Direct, through a pipeline of shared-memory stages, for sm_90 and later. One
// warp fills stages with bulk asynchronous copies while the others reduce them,
// so one block keeps far more bytes in flight than its registers could hold.
#include "direct.cuh"

constexpr u32 kMaxStages = 16;

INLINE u32 shared_address(const void* p) { return __cvta_generic_to_shared(p); }

// An mbarrier. It waits only for this block and its copies, never for a peer.
class Barrier {
 public:
  INLINE void init(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }
  INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  INLINE void arrive_expecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }
  // Starts a copy whose bytes count towards arrive_expecting.
  INLINE void fetch(void* to, const u8* from, u32 bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
            shared_address(to)),
        "l"(from), "r"(bytes), "r"(shared_address(this))
        : "memory");
  }
  // False means that the deadline passed. An abort does not end this wait: the
  // block must not exit with copies in flight, and the filler stops by itself.
  INLINE bool wait(const Call& call, u32 phase) {
    for (Deadline deadline; deadline.holds_locally(call);) {
      u32 passed;
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(passed)
          : "r"(shared_address(this)), "r"(phase)
          : "memory");
      if (passed) return true;
    }
    return false;
  }

 private:
  u64 state_;
};

// These order earlier ordinary accesses before later bulk copies.
INLINE void fence_proxy() { asm volatile("fence.proxy.async;" ::: "memory"); }
INLINE void fence_proxy_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

struct Stage {
  Barrier full, empty;
  u32 chunk;  // written by the filler before full; call.chunks or more ends the call
  u32 bytes;  // these two spare drain_pair the chunk's arithmetic
  i64 offset;
};

__shared__ Stage stages[kMaxStages];
extern __shared__ __align__(128) u8 staged[];  // [stage][input][chunk_bytes]

// A position in the circle of stages.
struct Cursor {
  u32 index = 0, phase = 0;

  INLINE Stage& stage() const { return stages[index]; }
  INLINE u8* data(const Call& call, u32 input) const {
    return staged + (index * call.ins + input) * call.chunk_bytes;
  }
  INLINE void advance(const Call& call) {
    if (++index == call.stages) index = 0, phase ^= 1;
  }
};

// The whole vectors of a chunk. A task's last few bytes are left to the kernel.
INLINE u32 whole_bytes(const Chunk& chunk) { return chunk.bytes & ~u32(sizeof(Vec) - 1); }

// Run by one thread.
INLINE void fill(const Call& call) {
  fence_proxy();  // for the barriers' set-up, and the inputs that the handshake acquired
  Cursor at;
  u32 chunk = blockIdx.x;
  for (u32 ticket, place = chunk; chunk < call.chunks; chunk = chunk_of(ticket), at.advance(call)) {
    const Chunk c(call, chunk);
    const u32 bytes = whole_bytes(c);
    const u8* const first = c.in(call.first);
    const u8* const second = fan_in() == 2 ? c.in(call.first ^ 1) : nullptr;
    asm volatile("" ::"r"(bytes), "l"(first), "l"(second));  // worked out while the stage is still in use
    if (!at.stage().empty.wait(call, at.phase ^ 1)) return;
    fence_proxy_shared();  // for the reads of the stage's last chunk
    // Few lanes take turns instead. Each moves on by one in every round, or it would keep to one task and its
    // link.
    place = place + 1 == gridDim.x ? 0 : place + 1;
    ticket = !has(Form::FewLanes) ? draw_ticket(call)  // after the fence, which would wait for it
             : place == 0         ? chunk + 1 - gridDim.x
                                  : chunk + 1;
    at.stage().chunk = chunk, at.stage().bytes = bytes, at.stage().offset = c.offset();
    at.stage().full.arrive_expecting(bytes * call.ins);
    if (bytes == 0) continue;
    at.stage().full.fetch(at.data(call, call.first), first, bytes);
    if (fan_in() == 2) at.stage().full.fetch(at.data(call, call.first ^ 1), second, bytes);
#pragma unroll 1
    for (u32 i = 1, r = call.first; i < call.ins && fan_in() > 2; i++) {
      r = r + 1 == call.ins ? 0 : r + 1;
      at.stage().full.fetch(at.data(call, r), c.in(r), bytes);
    }
  }
  if (!at.stage().empty.wait(call, at.phase ^ 1)) return;
  at.stage().chunk = chunk;
  at.stage().full.arrive();
}

// Loads from a stage, and stores to an output.
struct Staged : Whole {
  static INLINE Vec load(const u8* from) { return *reinterpret_cast<const Vec*>(from); }
  static INLINE u64 load_half(const u8* from) { return *reinterpret_cast<const u64*>(from); }
};

// Run by all threads of a warp, once they have read all that they need of the stage.
INLINE void release(Stage& stage) {
  __syncwarp();
  if (threadIdx.x % kWarp == 0) stage.empty.arrive();
}

// Run by every warp but the first.
INLINE void drain(const Call& call) {
  for (Cursor at; at.stage().full.wait(call, at.phase) && at.stage().chunk < call.chunks; at.advance(call)) {
    const Chunk c(call, at.stage().chunk);
    auto in = [&](u32 r) { return at.data(call, r); };
    auto out = [&](u32 r) { return c.out(r); };
    reduce_whole<Staged>(in, call.ins, 0, out, call.outs, whole_bytes(c), call.divisor, kWarp);
    release(at.stage());
  }
}

// drain for two inputs on few lanes, where a multiprocessor's own speed is the limit. A chunk fits in
// the registers, so its stage is refilled while the stores leave. plan.shapeBulk has the same sizes.
INLINE void drain_pair(const Call& call) {
  constexpr u32 kDepth = 3, kStride = (kMaxThreads - kWarp) * sizeof(Vec);
  const u32 start = (threadIdx.x - kWarp) * sizeof(Vec);
  for (Cursor at; at.stage().full.wait(call, at.phase); at.advance(call)) {
    const u32 chunk = at.stage().chunk, bytes = at.stage().bytes;
    const i64 offset = at.stage().offset + start;
    const u8* const in = staged + at.index * 2 * call.chunk_bytes + start;
    Vec a[kDepth] = {}, b[kDepth] = {};
#pragma unroll
    for (u32 d = 0; d < kDepth; d++) {
      if (start + d * kStride >= call.chunk_bytes) continue;  // to test bytes would wait for its load
      a[d] = Staged::load(in + d * kStride), b[d] = Staged::load(in + call.chunk_bytes + d * kStride);
    }
    if (chunk >= call.chunks) return;
#pragma unroll
    for (u32 d = 0; d < kDepth; d++) a[d] = result(a[d], b[d], call.divisor);
    release(at.stage());
#pragma unroll
    for (u32 r = 0; r < 2; r++) {
#pragma unroll
      for (u32 d = 0; d < kDepth && r < call.outs; d++) {
        if (start + d * kStride < bytes) Whole::store(call.link[r].out + offset + d * kStride, a[d]);
      }
    }
  }
}

// The host sends only aligned tasks here, and several only if they are whole vectors.
KERNEL direct_bulk(const __grid_constant__ Call call) {
  if (threadIdx.x < call.stages) {
    stages[threadIdx.x].full.init(1);
    stages[threadIdx.x].empty.init(blockDim.x / kWarp - 1);
  }
  between_handshakes(call, [&] {
    if (const u32 tail = call.bytes % sizeof(Vec); blockIdx.x == 0 && call.chunks > 0) {
      const i64 at = call.bytes - tail;
      reduce_ragged<1>([&](u32 r) { return call.link[r].in + at; }, call.ins,
                       [&](u32 r) { return call.link[r].out + at; }, call.outs, tail, 0, call.divisor);
    }
    if (threadIdx.x == 0) fill(call);
    if (threadIdx.x >= kWarp) has(Form::FewLanes) && fan_in() == 2 ? drain_pair(call) : drain(call);
    __syncwarp();
    return !__syncthreads_or(failed(call));
  });
}
