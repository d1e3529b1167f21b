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

// Two 8-bit floats, which the hardware converts together. Each has M mantissa bits, and
// its largest finite code is Largest.
template <__nv_fp8_interpretation_t Kind, int M, u32 Largest>
struct Tiny {
  using Stored = unsigned short;
  using Summed = float2;

  static INLINE float2 up(Stored x) {
    if (Kind == __NV_E5M2) {  // the high byte of a half
      const u32 halves = __byte_perm(x, 0, 0x1404);
      return __half22float2(reinterpret_cast<const __half2&>(halves));
    }
#if __CUDA_ARCH__ >= 900
    return __half22float2(__nv_cvt_fp8x2_to_halfraw2(x, Kind));
#else
    auto one = [](u8 x) {  // move the fields into place, then correct the bias
      float value = __uint_as_float((x & 0x80) << 24 | (x & 0x7f) << 20) * 0x1p120f;
      return (x & 0x7f) > Largest ? __uint_as_float(0x7fffffff) : value;
    };
    return {one(x), one(x >> 8)};
#endif
  }

  static INLINE Stored down(float2 two) {
#if __CUDA_ARCH__ >= 900
    return __nv_cvt_float2_to_fp8x2(two, __NV_SATFINITE, Kind);
#else
    auto one = [](float x) {
      constexpr u32 kBias = (1 << (6 - M)) - 1;
      // Adding a power of two whose last place is the target's last place makes
      // the float unit round to nearest even, for subnormals too.
      u32 exponent = max(__float_as_uint(fminf(fabsf(x), 0x1p20f)) >> 23, 128u - kBias);
      u32 magic = (exponent + 23 - M) << 23;
      u32 steps = __float_as_uint(fminf(fabsf(x), 0x1p20f) + __uint_as_float(magic)) - magic;
      u32 code = min(((exponent - (128 - kBias)) << M) + steps, Largest);
      return x != x ? 0x7f : code | (__float_as_uint(x) >> 24 & 0x80);
    };
    return one(two.x) | one(two.y) << 8;
#endif
  }
};

using E4M3 = Tiny<__NV_E4M3, 3, 0x7e>;
using E5M2 = Tiny<__NV_E5M2, 2, 0x7b>;
using Int8 = Plain<signed char, int>;
using Uint8 = Plain<u8, u32>;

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
