// Reducing a run of bytes with all threads of a block. With one input, that is a copy.
#pragma once

#include "span.cuh"

// The running result for half a vector. Inputs are added in rank order.
struct Total {
  Wide sum;

  INLINE void add(u64 half, bool first) { sum = first ? widen(half) : combine(sum, widen(half)); }
  INLINE u64 result(u32 divisor) const { return narrow(conclude(sum, divisor)); }
};

// The result for one rank.
INLINE Vec result(Vec v, u32 divisor) {
  return {Total{widen(v.lo)}.result(divisor) ^ flipped(1), Total{widen(v.hi)}.result(divisor)};
}

// The result for two ranks, for which every operator commutes.
INLINE Vec result(Vec a, Vec b, u32 divisor) {
  auto half = [&](u64 x, u64 y) {
    u64 packed;
    return combine_packed(packed, x, y) ? packed : narrow(conclude(combine(widen(x), widen(y)), divisor));
  };
  return {half(a.lo, b.lo) ^ flipped(1), half(a.hi, b.hi)};
}

// Both reductions make out(0) to out(outs - 1) of in(0) to in(ins - 1). A thread reads all
// that it needs of a vector before it writes it, so an output may be an input.
#define EACH _Pragma("unroll") for (u32 d = 0, o = start; d < Depth; d++, o += stride)

// For N/2 < ins <= N aligned inputs. A thread has Depth vectors of all of them in flight,
// or of 16 half a vector.
template <class Access, u32 N, u32 Depth, class In, class Out>
INLINE void reduce_at_once(In in, u32 ins, u32 first, Out out, u32 outs, u32 bytes, u32 divisor, u32 idle) {
  constexpr bool kHalves = N > 8;
  constexpr u32 kBytes = kHalves ? 8 : 16;
  const u32 stride = (blockDim.x - idle) * kBytes;
#pragma unroll 1
  for (u32 start = (threadIdx.x - idle) * kBytes; start < bytes; start += Depth * stride) {
    // Registers cannot be indexed by rank. So the ith load is from input i ^ first, which
    // swaps then undo, one for each bit of first.
    Vec v[N][Depth] = {};
#pragma unroll
    for (u32 i = 0; i < N; i++) {
      const u32 r = N > 1 ? i ^ first : 0;
      EACH if ((N <= 2 || r < ins) && (d == 0 || o < bytes)) {
        v[i][d] = kHalves ? Vec{Access::load_half(in(r) + o), 0} : Access::load(in(r) + o);
      }
    }
#pragma unroll
    for (u32 bit = 1; bit < N && N > 2; bit *= 2) {
      if ((first & bit) == 0) continue;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        EACH if (i & bit) {
          const Vec other = v[i - bit][d];
          v[i - bit][d] = v[i][d], v[i][d] = other;
        }
      }
    }
    auto reduced = [&](u32 d, u64 Vec::*half) {
      Total total;
#pragma unroll
      for (u32 r = 0; r < N; r++) {
        if (r <= N / 2 || r < ins) total.add(v[r][d].*half, r == 0);
      }
      return total.result(divisor);
    };
    EACH v[0][d] = {reduced(d, &Vec::lo) ^ flipped(1), kHalves ? 0 : reduced(d, &Vec::hi)};
#pragma unroll 1
    for (u32 r = 0; r < outs; r++) {
      EACH if (d == 0 || o < bytes) {
        kHalves              ? Access::store_half(out(r) + o, v[0][d].lo)
        : has(Form::Streams) ? store_streaming(out(r) + o, v[0][d])
                             : Access::store(out(r) + o, v[0][d]);
      }
    }
  }
}

// For whole vectors at aligned addresses. Loads start at input first. The first idle threads
// of the block take no part, and do not call.
template <class Access, class In, class Out>
INLINE void reduce_whole(In in, u32 ins, u32 first, Out out, u32 outs, u32 bytes, u32 divisor, u32 idle = 0) {
  if (fan_in() == 1) reduce_at_once<Access, 1, 4>(in, ins, first, out, outs, bytes, divisor, idle);
  if (fan_in() == 2) reduce_at_once<Access, 2, 2>(in, ins, first, out, outs, bytes, divisor, idle);
  if (fan_in() == 4) reduce_at_once<Access, 4, 2>(in, ins, first, out, outs, bytes, divisor, idle);
  if (fan_in() == 8) reduce_at_once<Access, 8, 1>(in, ins, first, out, outs, bytes, divisor, idle);
  if (fan_in() == 16) reduce_at_once<Access, 16, 1>(in, ins, first, out, outs, bytes, divisor, idle);
}

// For any addresses and length, cut by skew. It has Depth vectors of two inputs in flight.
template <u32 Depth, class In, class Out>
INLINE void reduce_ragged(In in, u32 ins, Out out, u32 outs, u32 bytes, u32 skew, u32 divisor) {
  const u32 stride = blockDim.x * sizeof(Vec);
  if (fan_in() <= 2) ins = fan_in();
#pragma unroll 1
  for (u32 start = threadIdx.x * sizeof(Vec); start < bytes + skew; start += Depth * stride) {
    auto load = [&](u32 r, u32 o) {
      return Ragged(in(r) + Cut(o, skew, bytes).at, Cut(o, skew, bytes).bytes);
    };
    Vec v[Depth] = {};
    if (fan_in() <= 2) {
      Ragged a[Depth], b[Depth];
      EACH a[d] = load(0, o);
      EACH if (ins == 2) b[d] = load(1, o);
      EACH if (ins == 2) v[d] = result(a[d].value(), b[d].value(), divisor);
      EACH if (ins == 1) v[d] = result(a[d].value(), divisor);
    } else {
      EACH {
        Total lo{}, hi{};
#pragma unroll 1
        for (u32 r = 0; r < ins; r += 2) {
          const Ragged a = load(r, o), b = r + 1 < ins ? load(r + 1, o) : Ragged();
          lo.add(a.value().lo, r == 0), hi.add(a.value().hi, r == 0);
          if (r + 1 < ins) lo.add(b.value().lo, false), hi.add(b.value().hi, false);
        }
        v[d] = {lo.result(divisor) ^ flipped(1), hi.result(divisor)};
      }
    }
#pragma unroll 1
    for (u32 r = 0; r < outs; r++) {
      EACH store_ragged(out(r) + Cut(o, skew, bytes).at, v[d], Cut(o, skew, bytes).bytes);
    }
  }
}
#undef EACH

// Picks the reduction. The inputs that are not aligned, if any, lie as some_in does, and
// the outputs as some_out.
template <class In, class Out>
INLINE void reduce(In in, const u8* some_in, u32 ins, u32 first, Out out, const u8* some_out, u32 outs,
                   u32 bytes, u32 divisor) {
  if (has(Form::Whole) || aligned(address(some_in) | address(some_out) | bytes)) {
    reduce_whole<Whole>(in, ins, first, out, outs, bytes, divisor);
  } else if (fan_in() <= 2) {
    reduce_ragged<2>(in, ins, out, outs, bytes, address(out(0)) % sizeof(Vec), divisor);
  } else {
    reduce_ragged<1>(in, ins, out, outs, bytes, address(out(0)) % sizeof(Vec), divisor);
  }
}
