// Loading, storing and reducing a run of bytes with all threads of a block.
#pragma once

#include "call.cuh"

constexpr u32 kWarp = 32;
constexpr u32 kRow = kWarp * sizeof(Vec);  // what a warp moves with one access

INLINE bool aligned(u64 bits) { return bits % sizeof(Vec) == 0; }
INLINE u64 address(const void* p) { return reinterpret_cast<u64>(p); }

// Access to whole, aligned vectors.
struct Whole {
  static INLINE Vec load(const u8* from, u32) {
    Vec v;
    asm volatile("ld.global.v2.b64 {%0, %1}, [%2];" : "=l"(v.lo), "=l"(v.hi) : "l"(from) : "memory");
    return v;
  }
  static INLINE void store(u8* to, Vec v, u32) {
    asm volatile("st.global.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(v.lo), "l"(v.hi) : "memory");
  }
};

// Access at any address, to no more than the left bytes that remain.
struct Ragged {
  static INLINE Vec load(const u8* from, u32 left) {
    if (left >= sizeof(Vec) && aligned(address(from))) return Whole::load(from, left);
    if (left >= sizeof(Vec) && address(from) % 4 == 0) {
      auto words = reinterpret_cast<const u32*>(from);
      return {u64(words[1]) << 32 | words[0], u64(words[3]) << 32 | words[2]};
    }
    Vec v{};
#pragma unroll 1
    for (int i = min(left, 16u) - 1; i >= 0; i--) v = {v.lo << 8 | from[i], v.hi << 8 | v.lo >> 56};
    return v;
  }

  static INLINE void store(u8* to, Vec v, u32 left) {
    if (left >= sizeof(Vec) && aligned(address(to))) return Whole::store(to, v, left);
    if (left >= sizeof(Vec) && address(to) % 4 == 0) {
      auto words = reinterpret_cast<u32*>(to);
      words[0] = v.lo, words[1] = v.lo >> 32, words[2] = v.hi, words[3] = v.hi >> 32;
      return;
    }
#pragma unroll 1
    for (u32 i = 0; i < min(left, 16u); i++, v = {v.lo >> 8 | v.hi << 56, v.hi >> 8}) to[i] = v.lo;
  }
};

// The reduction of one vector from each rank, added in rank order.
struct Total {
  Wide lo, hi;
};

INLINE Total first(Vec v) { return {widen(v.lo), widen(v.hi)}; }

INLINE Total add(Total t, Vec v) { return {combine(t.lo, widen(v.lo)), combine(t.hi, widen(v.hi))}; }

INLINE u64 flipped_bit() { return fault() == Fault::FlipBit && blockIdx.x == 0 && threadIdx.x == 0; }

INLINE Vec result(Total t, u32 divisor) {
  return {narrow(conclude(t.lo, divisor)) ^ flipped_bit(), narrow(conclude(t.hi, divisor))};
}

// The result for two ranks.
INLINE Vec result(Vec a, Vec b, u32 divisor) {
  Vec v;
  if (combine_packed(v.lo, a.lo, b.lo) & combine_packed(v.hi, a.hi, b.hi))
    return {v.lo ^ flipped_bit(), v.hi};
  return result(add(first(a), b), divisor);
}

// Reduces in(0) to in(ins - 1) into out(0) to out(outs - 1). Each thread has
// Depth vectors of two inputs in flight, and reads all it needs of a vector
// before it writes it, so an output may be an input. The first idle threads of
// the block take no part, and do not call.
template <class Access, u32 Depth, class In, class Out>
INLINE void reduce(In in, u32 ins, Out out, u32 outs, u32 bytes, u32 divisor, u32 idle = 0) {
  const u32 stride = (blockDim.x - idle) * sizeof(Vec);
#define EACH _Pragma("unroll") for (u32 i = 0, at = start; i < Depth; i++, at += stride)
#pragma unroll 1
  for (u32 start = (threadIdx.x - idle) * sizeof(Vec); start < bytes; start += Depth * stride) {
    Total total[Depth] = {};
#pragma unroll 1
    for (u32 r = 0; r < ins; r += 2) {
      Vec a[Depth] = {}, b[Depth] = {};
      const bool both = r + 1 < ins;
      EACH if (i == 0 || at < bytes) a[i] = Access::load(in(r) + at, bytes - at);
      EACH if (both && at < bytes) b[i] = Access::load(in(r + 1) + at, bytes - at);
      EACH total[i] = r == 0 ? first(a[i]) : add(total[i], a[i]);
      EACH if (both) total[i] = add(total[i], b[i]);
    }
    Vec v[Depth];
    EACH v[i] = result(total[i], divisor);
#pragma unroll 1
    for (u32 r = 0; r < outs; r++) {
      EACH if (i == 0 || at < bytes) Access::store(out(r) + at, v[i], bytes - at);
    }
  }
#undef EACH
}
