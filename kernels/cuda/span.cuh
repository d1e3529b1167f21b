// Loading and storing vectors, at any address.
#pragma once

#include "call.cuh"

constexpr u32 kWarp = 32;
constexpr u32 kRow = kWarp * sizeof(Vec);  // what a warp moves with one access
constexpr u32 kLine = 128;

INLINE bool aligned(u64 bits) { return bits % sizeof(Vec) == 0; }
INLINE u64 address(const void* p) { return reinterpret_cast<u64>(p); }

// Keeps the compiler from working a value out again where it is used.
template <class T>
INLINE T kept(T value) {
  if constexpr (sizeof(T) == 8) {
    asm("" : "+l"(value));
  } else {
    asm("" : "+r"(value));
  }
  return value;
}

INLINE void prefetch_line(const u8* at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// Access to aligned vectors, and to their halves.
struct Whole {
  static INLINE Vec load(const u8* from) {
    Vec v;
    asm volatile("ld.global.v2.b64 {%0, %1}, [%2];" : "=l"(v.lo), "=l"(v.hi) : "l"(from) : "memory");
    return v;
  }
  static INLINE void store(u8* to, Vec v) {
    asm volatile("st.global.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(v.lo), "l"(v.hi) : "memory");
  }
  static INLINE u64 load_half(const u8* from) {
    u64 half;
    asm volatile("ld.global.b64 %0, [%1];" : "=l"(half) : "l"(from) : "memory");
    return half;
  }
  static INLINE void store_half(u8* to, u64 half) {
    asm volatile("st.global.b64 [%0], %1;" ::"l"(to), "l"(half) : "memory");
  }
};

// The vector that starts shift bytes into first.
INLINE Vec shifted(Vec first, Vec second, u32 shift) {
  u64 a = first.lo, b = first.hi, c = second.lo;
  if (shift & 8) a = b, b = c, c = second.hi;
  u32 w[] = {u32(a), u32(a >> 32), u32(b), u32(b >> 32), u32(c), u32(c >> 32)};
#pragma unroll
  for (u32 i = 0; i < 5; i++) w[i] = shift & 4 ? w[i + 1] : w[i];
  auto word = [&](u32 i) { return u64(__funnelshift_r(w[i], w[i + 1], 8 * shift)); };
  return {word(1) << 32 | word(0), word(3) << 32 | word(2)};
}

// A load of up to a vector from any address, as the one or two aligned vectors that it lies
// in. Only value() waits for them, so several can be in flight.
class Ragged {
 public:
  Ragged() = default;
  INLINE Ragged(const u8* from, u32 bytes) : shift_(address(from) % sizeof(Vec)) {
    if (bytes > 0) first_ = Whole::load(from - shift_);
    if (bytes > 0 && shift_ + min(bytes, 16u) > sizeof(Vec))
      second_ = Whole::load(from - shift_ + sizeof(Vec));
  }

  // Past the bytes that were asked for, it holds anything.
  INLINE Vec value() const { return shift_ == 0 ? first_ : shifted(first_, second_, shift_); }

 private:
  Vec first_{}, second_{};
  u32 shift_ = 0;
};

// Stores the start of v at any address: no more than a vector, or than bytes.
INLINE void store_ragged(u8* to, Vec v, u32 bytes) {
  if (bytes >= sizeof(Vec) && aligned(address(to))) return Whole::store(to, v);
  if (bytes == 8 && address(to) % 8 == 0) return Whole::store_half(to, v.lo);
  const u8* const end = to + min(bytes, 16u);
#pragma unroll 1
  while (to < end) {
    if (address(to) % 4 == 0 && to + 4 <= end) {
      *reinterpret_cast<u32*>(to) = v.lo;
      to += 4, v = {v.lo >> 32 | v.hi << 32, v.hi >> 32};
    } else {
      *to++ = v.lo;
      v = {v.lo >> 8 | v.hi << 56, v.hi >> 8};
    }
  }
}

// What a run of bytes has in the vector at offset o, if it starts skew bytes into the first.
// With the skew of an output, all stores but the first and the last are aligned.
struct Cut {
  u32 at, bytes;

  INLINE Cut(u32 o, u32 skew, u32 run)
      : at(max(o, skew) - skew), bytes(max(min(o + 16 - skew, run), at) - at) {}
};

// The bit that a test's fault flips: one where a result is made, another where it is moved.
INLINE u64 flipped(u64 bit) {
  return fault() == Fault::FlipBit && blockIdx.x == 0 && threadIdx.x == 0 ? bit : 0;
}
INLINE Vec moved(Vec v) { return {v.lo ^ flipped(2), v.hi}; }
