// One step of the ring, and the moves in it, shared by its kernels.
#pragma once

#include "lane.cuh"
#include "reduce.cuh"

// The step whose slots are read: the current one, but for a test's fault.
INLINE u64 arrived(const Lane& lane) { return fault() == Fault::StaleSlot ? lane.seq - 1 : lane.seq; }

// send() fills the peers' slots for lane.seq; reduce(seq) reads this rank's. Every peer
// gets the flag, with data or without, so no rank runs ahead of another.
template <class Send, class Reduce>
INLINE bool step(Lane& lane, Send send, Reduce reduce) {
  lane.seq++;
  if (!lane.wait_for_credit()) return false;
  send();
  lane.publish();
  if (!lane.wait()) return false;
  reduce(arrived(lane));
  lane.return_credit();
  return true;
}

// A warp moves a segment at a time. The message streams through once, while slots should
// stay in L2 from when they are filled until they are read, and never reach DRAM.
constexpr u32 kRows = 3, kSegment = kRows * kRow;
enum class Way { ToSlot, FromSlot };

template <Way kWay>
INLINE void move_segment(const Call& call, u8* dst, const u8* src, u32 bytes) {
  const u32 start = threadIdx.x % kWarp * sizeof(Vec);
#define EACH _Pragma("unroll") for (u32 i = 0, o = start; i < kRows; i++, o += kRow)
  if (has(Form::Whole) || aligned(address(dst) | address(src) | bytes)) {
    Vec v[kRows] = {};
    EACH if (o < bytes) v[i] = kWay == Way::ToSlot ? load_streaming(src + o) : Whole::load(src + o);
    EACH if (o < bytes) kWay == Way::ToSlot ? Whole::store(dst + o, v[i])
                                            : store_streaming(dst + o, moved(v[i]));
  } else {
    const u32 skew = address(dst) % sizeof(Vec);
#pragma unroll 1
    for (u32 row = 0; row < bytes + skew; row += kSegment) {
      Ragged v[kRows];
      auto cut = [&](u32 o) { return Cut(row + o, skew, bytes); };
      EACH v[i] = Ragged(src + cut(o).at, cut(o).bytes);
      EACH store_ragged(dst + cut(o).at, kWay == Way::ToSlot ? v[i].value() : moved(v[i].value()),
                        cut(o).bytes);
    }
  }
#undef EACH
  if (kWay == Way::ToSlot || call.pinned) return;
  __syncwarp();
  if (const u32 o = threadIdx.x % kWarp * kLine; o < bytes) discard_line(src + o);
}

// Moves bytes(p) bytes, at most piece, from from(p) to to(p) for each peer p of ranks.
template <Way kWay, class To, class From, class Bytes>
INLINE void move_for_peers(const Call& call, const Ranks& ranks, u32 piece, To to, From from, Bytes bytes) {
  const u32 segments = (piece + kSegment - 1) / kSegment;
#pragma unroll 1
  for (u32 item = threadIdx.x / kWarp; item < ranks.peers * segments; item += blockDim.x / kWarp) {
    const u32 p = ranks.peer(item), start = ranks.round(item) * kSegment;
    move_segment<kWay>(call, to(p) + start, from(p) + start, filled(i64(bytes(p)) - start, kSegment));
  }
}

// Reduces the ranks of from: this rank's own input, and the others' slots of step seq.
template <class Out>
INLINE void reduce_slots(const Call& call, const Ranks& from, u64 seq, const u8* own, Out out, const u8* dst,
                         u32 outs, u32 bytes) {
  auto in = [&](u32 r) {
    if (fan_in() == 1) r = from.first();
    return r == call.rank ? own : inbox(call, r, seq);
  };
  reduce(in, own, call.ins, 0, out, dst, outs, bytes, call.divisor);
}
