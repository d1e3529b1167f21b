// The all-reduce of two ranks: each sends its whole chunk, and both reduce it. That
// moves as many bytes as a reduce-scatter and an all-gather, in one step.
// This is ring_one_step for aligned chunks that stay in registers, so that the
// input is read once.
#include "ring.cuh"

// A thread keeps up to kHeld vectors while it waits for the peer, and then
// reads the peer's in batches.
constexpr u32 kHeld = 6, kBatch = 3;

// A warp's rows are adjacent, so that their offsets are constants.
#define EACH(from, count) \
  _Pragma("unroll") for (u32 i = from, o = i * kRow; i < from + count; i++, o += kRow) if (o < left)

// Each warp has span bytes of the chunk.
INLINE bool held_step(const Call& call, Lane& lane, i64 at, u32 bytes, u32 span) {
  const u32 peer = 1 - call.rank, start = threadIdx.x / kWarp * span + threadIdx.x % kWarp * sizeof(Vec);
  const u32 left = start < bytes ? min(bytes - start, span) : 0;
  Vec own[kHeld] = {};
  EACH(0, kHeld) own[i] = load_streaming(call.src + at + start + o);
  auto send = [&] {
    u8* const slot = outbox(call, peer, lane.seq) + start;
    EACH(0, kHeld) Whole::store(slot + o, own[i]);
  };
  auto reduce = [&](u64 seq) {
    const u8* const slot = inbox(call, peer, seq) + start;
#pragma unroll
    for (u32 batch = 0; batch < kHeld; batch += kBatch) {
      if (batch * kRow >= left) break;
      Vec other[kBatch] = {};
      EACH(batch, kBatch) other[i - batch] = Whole::load(slot + o);
      EACH(batch, kBatch)
      store_streaming(call.dst + at + start + o, result(own[i], other[i - batch], call.divisor));
    }
    // Only this warp reads these lines, so they need never reach DRAM.
    __syncwarp();
    if (threadIdx.x % 8 == 0 && !call.pinned) EACH(0, kHeld) discard_line(slot + o);
  };
  return step(lane, send, reduce);
}

KERNEL ring_pair(const __grid_constant__ Call call) {
  const u32 block_row = blockDim.x * sizeof(Vec), rows = (call.chunk_bytes + block_row - 1) / block_row;
  const i64 stride = i64(gridDim.x) * call.chunk_bytes;
  i64 at = i64(blockIdx.x) * call.chunk_bytes;
  begin(call);
  Lane lane(call);
  stagger(call);
  for (; at < call.bytes; at += stride) {
    if (!held_step(call, lane, at, filled(call.bytes - at, call.chunk_bytes), rows * kRow)) return;
  }
  lane.finish();
}
