// The ring for any number of ranks. A chunk has one piece for each rank, and
// takes two steps: a reduce-scatter and an all-gather.
#include "ring.cuh"

// Calls f for each peer. Ranks start at different peers, to spread the traffic.
template <class F>
INLINE void each_peer(const Call& call, F f) {
#pragma unroll 1
  for (u32 r = call.rank + 1; r < call.rank + call.ranks; r++) f(r < call.ranks ? r : r - call.ranks);
}

KERNEL ring(const __grid_constant__ Call call) {
  const u32 piece = call.chunk_bytes / call.ranks, me = call.rank;
  begin(call);
  Lane lane(call);
  for (i64 chunk = i64(blockIdx.x) * call.chunk_bytes; chunk < call.bytes;
       chunk += i64(gridDim.x) * call.chunk_bytes) {
    auto at = [&](u32 r) { return chunk + r * piece; };
    auto bytes = [&](u32 r) { return filled(call.bytes - at(r), piece); };

    bool scattered = step(
        lane,
        [&](u64 seq) {
          each_peer(call, [&](u32 p) { move(outbox(call, p, seq), call.src + at(p), bytes(p)); });
        },
        [&](u64 seq) { reduce_slots(call, seq, at(me), bytes(me)); });
    bool gathered =
        scattered &&
        step(
            lane,
            [&](u64 seq) {
              each_peer(call, [&](u32 p) { move(outbox(call, p, seq), call.dst + at(me), bytes(me)); });
            },
            [&](u64 seq) {
              each_peer(call, [&](u32 p) { move(call.dst + at(p), inbox(call, p, seq), bytes(p)); });
            });
    if (!gathered) return;
  }
  lane.finish();
}
