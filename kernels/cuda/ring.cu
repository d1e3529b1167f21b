// The ring for any number of ranks. A chunk has one piece for each rank, and
// takes two steps: a reduce-scatter and an all-gather.
#include "ring.cuh"

KERNEL ring(const __grid_constant__ Call call) {
  const u32 piece = call.chunk_bytes / call.ranks, me = call.rank;
  const i64 stride = i64(gridDim.x) * call.chunk_bytes;
  begin(call);
  Lane lane(call);
  stagger(call);
  for (i64 chunk = i64(blockIdx.x) * call.chunk_bytes; chunk < call.bytes; chunk += stride) {
    auto at = [&](u32 r) { return chunk + r * piece; };
    auto bytes = [&](u32 r) { return filled(call.bytes - at(r), piece); };
    auto input = [&](u32 r) { return call.src + at(r); };
    auto output = [&](u32 r) { return call.dst + at(r); };
    auto to_peer = [&](u32 p) { return outbox(call, p, lane.seq); };

    auto send_inputs = [&] { move_for_peers(call, piece, to_peer, input, bytes); };
    auto reduce_mine = [&](u64 seq) { reduce_slots(call, seq, at(me), bytes(me)); };
    if (!step(lane, send_inputs, reduce_mine)) return;

    auto send_result = [&] {
      __syncthreads();  // other threads wrote it
      move_for_peers(
          call, piece, to_peer, [&](u32) { return output(me); }, [&](u32) { return bytes(me); });
    };
    auto take_results = [&](u64 seq) {
      move_for_peers(
          call, piece, output, [&](u32 p) { return inbox(call, p, seq); }, bytes);
    };
    if (!step(lane, send_result, take_results)) return;
  }
  lane.finish();
}
