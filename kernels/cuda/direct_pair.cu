// Direct for two ranks that reduce: aligned, and with one chunk a lane. A rank loads its own
// input during the entry handshake. In one step, that also brings it into L2 for its peer.
#include "lane.cuh"
#include "reduce.cuh"

constexpr u32 kVectors = 4;

#define EACH                                             \
  _Pragma("unroll") for (u32 i = 0, o = 0; i < kVectors; \
                         i++, o += blockDim.x * sizeof(Vec)) if (start + o < bytes)

KERNEL direct_pair(const __grid_constant__ Call call) {
  const u32 start = threadIdx.x * sizeof(Vec), at = blockIdx.x * call.chunk_bytes + start;
  const u32 bytes = filled(call.bytes - blockIdx.x * call.chunk_bytes, call.chunk_bytes);
  const u8 *const mine = call.link[call.rank].in + at, *const theirs = call.link[1 - call.rank].in + at;
  u8 *const output = call.link[0].out + at, *const second = call.link[call.outs - 1].out + at;
  // The host has seen to this. Asking again keeps the arithmetic ahead of the wait.
  if (!aligned(address(mine) | address(theirs) | address(output) | address(second) |
               address(call.area[1 - call.rank]) | bytes))
    return;

  begin(call);
  Lane lane(call);
  Vec own[kVectors] = {}, other[kVectors] = {};
  const bool signals = threadIdx.x < kWarp;  // an acquire would wait for these loads
  if (!signals) EACH own[i] = Whole::load(mine + o);
  if (signals && threadIdx.x % 8 == 0) EACH prefetch_line(mine + o);
  lane.seq++;
  if (!lane.enter()) return;
  if (signals) EACH own[i] = Whole::load(mine + o);
  EACH other[i] = Whole::load(theirs + o);
  EACH {
    const Vec v = result(own[i], other[i], call.divisor);
    Whole::store(output + o, v);
    if (call.outs > 1) Whole::store(second + o, v);
  }
  if (lane.leave()) lane.finish();
}
