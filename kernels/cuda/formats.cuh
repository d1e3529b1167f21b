// The arithmetic of single elements, under the contract in kernels/types.go.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "types.cuh"

// A format says how an element is Stored, and in which type it is Summed.
template <class S, class A = S>
struct Plain {
  using Stored = S;
  using Summed = A;
  static INLINE A up(S x) { return x; }
  static INLINE S down(A x) { return x; }
};

// The hardware gives float one NaN, but passes on a double's payload by the order of the
// operands, which two ranks have the other way round.
struct Double : Plain<double> {
  static INLINE double down(double x) { return x != x ? __longlong_as_double(0x7fffffffffffffff) : x; }
};

struct Half {
  using Stored = __half;
  using Summed = float;
  static INLINE float up(__half x) { return __half2float(x); }
  static INLINE __half down(float x) { return __float2half_rn(x); }
};

struct Brain {
  using Stored = __nv_bfloat16;
  using Summed = float;
  static INLINE float up(__nv_bfloat16 x) { return __bfloat162float(x); }
  static INLINE __nv_bfloat16 down(float x) { return __float2bfloat16_rn(x); }
};

// An 8-bit float with M mantissa bits, whose largest finite code is Largest.
template <__nv_fp8_interpretation_t Kind, int M, u32 Largest>
struct Tiny {
  using Stored = u8;
  using Summed = float;

  static INLINE float up(u8 x) {
#if __CUDA_ARCH__ < 900
    if (Kind == __NV_E4M3) {  // move the fields into place, then correct the bias
      float value = __uint_as_float((x & 0x80) << 24 | (x & 0x7f) << 20) * 0x1p120f;
      return (x & 0x7f) > Largest ? __uint_as_float(0x7fffffff) : value;
    }
#endif
    return __half2float(Kind == __NV_E4M3 ? __half(__nv_cvt_fp8_to_halfraw(x, Kind))
                                          : __ushort_as_half(x << 8));
  }

  static INLINE u8 down(float x) {
#if __CUDA_ARCH__ >= 900
    return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, Kind);
#else
    constexpr u32 kBias = (1 << (6 - M)) - 1;
    // Adding a power of two whose last place is the target's last place makes
    // the float unit round to nearest even, for subnormals too.
    u32 exponent = max(__float_as_uint(fminf(fabsf(x), 0x1p20f)) >> 23, 128u - kBias);
    u32 magic = (exponent + 23 - M) << 23;
    u32 steps = __float_as_uint(fminf(fabsf(x), 0x1p20f) + __uint_as_float(magic)) - magic;
    u32 code = min(((exponent - (128 - kBias)) << M) + steps, Largest);
    return x != x ? 0x7f : code | (__float_as_uint(x) >> 24 & 0x80);
#endif
  }
};

template <class T>
INLINE T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
INLINE T most(T a, T b) {
  return a > b ? a : b;
}
// The hardware orders -0 below +0, but unless it is told otherwise prefers a number to NaN.
#if __CUDA_ARCH__ >= 900
INLINE float least(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
INLINE float most(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#else
INLINE float least(float a, float b) { return a != a || b != b ? a + b : fminf(a, b); }
INLINE float most(float a, float b) { return a != a || b != b ? a + b : fmaxf(a, b); }
#endif
INLINE double least(double a, double b) { return a != a || b != b ? a + b : fmin(a, b); }
INLINE double most(double a, double b) { return a != a || b != b ? a + b : fmax(a, b); }

// An integer sum wraps to its stored width before it is divided. A division takes tens of
// instructions, which narrow elements have no time for, so they multiply instead.
template <class F>
INLINE typename F::Summed average(typename F::Summed sum, u32 ranks) {
  using A = typename F::Summed;
  constexpr bool kInteger = A(0.5) == 0, kByte = sizeof(typename F::Stored) == 1;
  if constexpr (kInteger && kByte) {
    // Exact for all magnitudes under 256.
    return F::up(F::down(sum)) * A(65536 / ranks + 1) / A(65536);
  } else if constexpr (kByte) {
    // Correcting by the remainder rounds as a division does. These sums are far from the
    // ends of float's range; only an infinite one, or an exact quotient, has none to use.
    const float inverse = __frcp_rn(ranks), rough = sum * inverse, rest = fmaf(-rough, ranks, sum);
    return fabsf(rest) > 0 ? fmaf(rest, inverse, rough) : rough;
  } else {
    return sum / A(ranks);
  }
}

// The same for 2^shift ranks, whose inverse is exact.
template <class F>
INLINE typename F::Summed average_by_shift(typename F::Summed sum, u32 shift) {
  using A = typename F::Summed;
  if constexpr (A(0.5) == 0) {
    const A wrapped = F::up(F::down(sum));
    return (wrapped + (wrapped > 0 ? 0 : (A(1) << shift) - 1)) >> shift;
  } else {
    return sum * A(__uint_as_float((127 - shift) << 23));
  }
}

using E4M3 = Tiny<__NV_E4M3, 3, 0x7e>;
using E5M2 = Tiny<__NV_E5M2, 2, 0x7b>;
using Int8 = Plain<signed char, int>;
using Uint8 = Plain<u8, u32>;
