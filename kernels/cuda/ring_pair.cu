// The ring for two ranks: each sends its whole chunk, and both reduce it. That
// moves as many bytes as a reduce-scatter and an all-gather, in one step.
#include "ring.cuh"

constexpr u32 kHeld = 4;  // vectors that a thread keeps while it waits for the peer

#define EACH                                                                  \
  _Pragma("unroll") for (u32 i = 0, o = threadIdx.x * sizeof(Vec); i < kHeld; \
                         i++, o += blockDim.x * sizeof(Vec)) if (o < bytes)

// The usual chunk: aligned, and small enough to stay in registers, so that the
// input is read once.
INLINE bool held_step(const Call& call, Lane& lane, i64 at, u32 bytes) {
  const u32 peer = 1 - call.rank;
  Vec own[kHeld] = {};
  EACH own[i] = load_streaming(call.src + at + o);
  return step(
      lane, [&](u64 seq) { EACH Whole::store(outbox(call, peer, seq) + o, own[i], 0); },
      [&](u64 seq) {
        const u8* slot = inbox(call, peer, seq);
        Vec other[kHeld] = {};
        EACH other[i] = Whole::load(slot + o, 0);
        // With two ranks every operator commutes, so rank order needs no swap.
        EACH store_streaming(call.dst + at + o, result(add(first(own[i]), other[i]), call.divisor));
        // Eight threads of one warp have read each line, and nobody will again.
        __syncwarp();
        if (threadIdx.x % 8 == 0) EACH discard_line(slot + o);
      });
}

INLINE bool any_step(const Call& call, Lane& lane, i64 at, u32 bytes) {
  return step(
      lane, [&](u64 seq) { move(outbox(call, 1 - call.rank, seq), call.src + at, bytes); },
      [&](u64 seq) { reduce_slots(call, seq, at, bytes); });
}

KERNEL ring_pair(const __grid_constant__ Call call) {
  const bool holds =
      aligned(address(call.src) | address(call.dst)) && call.chunk_bytes <= blockDim.x * kHeld * sizeof(Vec);
  const i64 stride = i64(gridDim.x) * call.chunk_bytes;
  i64 at = i64(blockIdx.x) * call.chunk_bytes;
  begin(call);
  Lane lane(call);
  for (u32 bytes; holds && at < call.bytes && aligned(bytes = filled(call.bytes - at, call.chunk_bytes));
       at += stride) {
    if (!held_step(call, lane, at, bytes)) return;
  }
  for (; at < call.bytes; at += stride) {
    if (!any_step(call, lane, at, filled(call.bytes - at, call.chunk_bytes))) return;
  }
  lane.finish();
}
