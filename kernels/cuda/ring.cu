// The ring in two steps. A chunk has one piece for each rank, which makes the result for
// it and hands that on: for an all-reduce, a reduce-scatter and an all-gather.
#include "ring.cuh"

KERNEL ring(const __grid_constant__ Call call) {
  const u32 piece = call.chunk_bytes / call.ranks, me = call.rank;
  // Results go straight from the first step's slots to the second's. The flags of the first
  // step are the credit for those; or where there is only one slot, each step has half.
  const u32 second = call.slots == 1 ? piece : 0;
  const Route &shares = call.route[0], &results = call.route[1];
  const i64 stride = i64(gridDim.x) * call.chunk_bytes;
  begin(call);
  Lane lane(call);
  stagger(call);
  for (i64 chunk = i64(blockIdx.x) * call.chunk_bytes; chunk < call.bytes; chunk += stride) {
    auto bytes = [&](u32 r) { return filled(call.bytes - chunk - r * piece, piece); };
    auto input = [&](u32 r) { return call.src + chunk + r * piece; };
    auto output = [&](u32 r) { return call.dst + chunk + r * piece; };

    lane.seq++;
    if (!lane.wait_for_credit()) return;
    move_for_peers<Way::ToSlot>(
        call, shares.to, piece, [&](u32 p) { return outbox(call, p, lane.seq); }, input, bytes);
    lane.publish();
    if (fan_in() >= 8 && threadIdx.x * kLine < bytes(me)) prefetch_line(input(me) + threadIdx.x * kLine);
    if (!lane.wait()) return;
    auto result = [&](u32 i) {
      return i < results.to.peers ? outbox(call, results.to.peer(i), lane.seq + 1) + second : output(me);
    };
    reduce_slots(call, shares.from, arrived(lane), input(me), result, output(me), __popc(results.to.mask),
                 bytes(me));

    lane.seq++;
    lane.publish();
    if (!lane.wait()) return;
    move_for_peers<Way::FromSlot>(
        call, results.from, piece, output, [&](u32 p) { return inbox(call, p, lane.seq) + second; }, bytes);
    lane.return_credit();
  }
  lane.finish();
}
