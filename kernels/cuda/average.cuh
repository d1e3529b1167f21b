// Dividing a sum by the number of ranks, under the contract in kernels/types.go. A division takes
// tens of instructions, which narrow elements have no time for, so they multiply instead.
#pragma once

#include "types.cuh"

// Each of these divides a Sum by any number of ranks, or faster by 2^shift.
template <class A>
struct Average {
  using Sum = A;
  static INLINE A of(A sum, u32 ranks) { return sum / A(ranks); }
  static INLINE A by_shift(A sum, u32 shift) {
    if constexpr (A(0.5) == 0) {
      return (sum + (sum > 0 ? 0 : (A(1) << shift) - 1)) >> shift;
    } else {
      return sum * A(__uint_as_float((127 - shift) << 23));
    }
  }
};

struct TinyAverage : Average<float> {
  // Correcting by the remainder rounds as a division does. Sums of 8-bit floats are far from the
  // ends of float's range; only an infinite one, or an exact quotient, has none to use.
  static INLINE float of(float sum, u32 ranks) {
    const float inverse = __frcp_rn(ranks), rough = sum * inverse, rest = fmaf(-rough, ranks, sum);
    return fabsf(rest) > 0 ? fmaf(rest, inverse, rough) : rough;
  }
};

constexpr u32 kEachByte = 0x01010101;

// Four unsigned bytes in a word.
struct ByteAverage {
  using Sum = u32;
  static INLINE u32 of(u32 sums, u32 ranks) {
    // The third byte of a product is the quotient, exactly for all sums under 256.
    auto product = [&](u32 i) { return (sums >> 8 * i & 0xff) * (65536 / ranks + 1); };
    return __byte_perm(__byte_perm(product(0), product(1), 0x62), __byte_perm(product(2), product(3), 0x62),
                       0x5410);
  }
  static INLINE u32 by_shift(u32 sums, u32 shift) { return sums >> shift & (0xffu >> shift) * kEachByte; }
};

// Four signed bytes in a word. Dividing their magnitudes rounds toward zero.
struct SignedByteAverage {
  using Sum = u32;
  static INLINE u32 of(u32 sums, u32 ranks) {
    return with_signs(sums, ByteAverage::of(magnitudes(sums), ranks));
  }
  static INLINE u32 by_shift(u32 sums, u32 shift) {
    return with_signs(sums, ByteAverage::by_shift(magnitudes(sums), shift));
  }

 private:
  // All ones in each byte that is negative.
  static INLINE u32 negative(u32 bytes) {
    asm("prmt.b32 %0, %0, 0, 0xba98;" : "+r"(bytes));
    return bytes;
  }
  // A magnitude is at most 128, so neither of these carries or borrows between bytes.
  static INLINE u32 magnitudes(u32 bytes) {
    return (bytes ^ negative(bytes)) + (negative(bytes) & kEachByte);
  }
  static INLINE u32 with_signs(u32 like, u32 magnitudes) {
    const u32 negated = (0x80 * kEachByte - magnitudes) ^ 0x80 * kEachByte;
    return (negated & negative(like)) | (magnitudes & ~negative(like));
  }
};
