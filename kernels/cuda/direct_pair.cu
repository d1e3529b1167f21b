// Direct for two ranks that reduce: aligned, and with a few chunks a lane. A rank loads its own
// input during the entry handshake, and then prefetches it one chunk ahead. In one step, that
// also brings it into L2 for its peer.
#include "lane.cuh"
#include "reduce.cuh"

// A thread's vectors are a fixed distance apart, so that they need no addresses of their own.
// A block with fewer threads has only the first.
constexpr u32 kThreads = 256;
constexpr u32 kVectors = 4;

#define EACH \
  _Pragma("unroll") for (int i = 0, o = 0; i < int(kVectors); i++, o += kThreads * sizeof(Vec)) if (o < left)

template <bool kLoops>
INLINE void run(const Call &call) {
  const u32 start = threadIdx.x * sizeof(Vec), at = blockIdx.x * call.chunk_bytes + start;
  // Of the chunk that is so far past this lane's first.
  auto bytes_at = [&](u32 past) {
    return filled(call.bytes - (blockIdx.x * call.chunk_bytes + past), call.chunk_bytes);
  };
  int left = kept(bytes_at(0) - start);
  const u8 *mine = kept(call.link[call.rank].in + at), *theirs = kept(call.link[1 - call.rank].in + at);
  u8 *output = kept(call.link[0].out + at), *second = kept(call.link[call.outs - 1].out + at);
  // The host has seen to this. Asking again, of the high halves too, keeps the arithmetic ahead of the wait.
  const u64 bits = address(mine) | address(theirs) | address(output) | address(second) | u32(left) |
                   address(call.area[1 - call.rank]);
  if (bits & (1ull << 63 | sizeof(Vec) - 1)) return;

  begin(call);
  Vec own[kVectors] = {}, other[kVectors] = {};
  const bool signals = threadIdx.x < kWarp;  // an acquire would wait for these loads
  if (!signals) EACH own[i] = Whole::load(mine + o);
  Lane lane(call);  // only now, or those loads would wait for that of the base
  if (signals && threadIdx.x % 8 == 0) EACH prefetch_line(mine + o);
  lane.seq++;
  if (!lane.enter()) return;
  EACH other[i] = Whole::load(theirs + o);
  if (signals) EACH own[i] = Whole::load(mine + o);
  lane.finish();  // already, since the grid cannot end before its last store has

  const u32 stride = gridDim.x * call.chunk_bytes;
  const bool twice = call.outs > 1;
#pragma unroll 1
  for (u32 past = stride;; past += stride) {
    const int next = kLoops ? bytes_at(past) : 0;
    if (kLoops && int(start * kVectors) < next) prefetch_line(mine + stride + start * (kVectors - 1));
    EACH {
      const Vec v = result(own[i], other[i], call.divisor);
      Whole::store(output + o, v);
      if (twice) Whole::store(second + o, v);
    }
    if (next == 0) break;
    left = next - start, mine += stride, theirs += stride, output += stride, second += stride;
    EACH own[i] = Whole::load(mine + o);
    EACH other[i] = Whole::load(theirs + o);
  }
  lane.leave();
}

// Apart, so that what the compiler lifts out of the loop costs a single chunk nothing.
KERNEL direct_pair(const __grid_constant__ Call call) {
  has(Form::Loops) ? run<true>(call) : run<false>(call);
}
