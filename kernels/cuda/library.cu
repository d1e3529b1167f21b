// The bodies of the hooks in hooks.cuh. A name such as widen__float16 is one
// choice for widen. OPERANDn stands for the hook's nth operand, results first.
#include "average.cuh"
#include "formats.cuh"

#define HOOK extern "C" __device__ void

template <int N>
INLINE u64 get() {
  u64 value;
  asm volatile("mov.b64 %0, OPERAND%1;" : "=l"(value) : "n"(N));
  return value;
}

template <int N>
INLINE Wide get_wide() {
  return {get<N>(), get<N + 1>(), get<N + 2>(), get<N + 3>()};
}

template <int N = 0>
INLINE void put(u64 value) {
  asm volatile("mov.b64 OPERAND%1, %0;" ::"l"(value), "n"(N));
}

INLINE void put(Wide w) { put<0>(w.bits[0]), put<1>(w.bits[1]), put<2>(w.bits[2]), put<3>(w.bits[3]); }

template <class T, int N>
struct Array {
  T at[N];
};

template <class To, class From>
INLINE To recast(const From& from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// Packs f(element, index) for each of the N elements of type In packed in from.
template <class To, class In, int N, class From, class F>
INLINE To each(From from, F f) {
  auto in = recast<Array<In, N>>(from);
  Array<decltype(f(in.at[0], 0)), N> out;
#pragma unroll
  for (int i = 0; i < N; i++) out.at[i] = f(in.at[i], i);
  return recast<To>(out);
}

template <class To, class In, int N, class From, class F>
INLINE void put_each(From from, F f) {
  put(each<To, In, N>(from, f));
}

#define TYPE(name, F)                                                                                       \
  HOOK widen__##name() {                                                                                    \
    put_each<Wide, F::Stored, 8 / sizeof(F::Stored)>(get<4>(), [](auto x, int) { return F::up(x); });       \
  }                                                                                                         \
  HOOK narrow__##name() {                                                                                   \
    put_each<u64, F::Summed, 8 / sizeof(F::Stored)>(get_wide<1>(), [](auto x, int) { return F::down(x); }); \
  }

// N of the sums fill half a vector.
#define AVERAGE(name, A, N)                                                                              \
  HOOK conclude__avg_##name() {                                                                          \
    const Wide total = get_wide<4>();                                                                    \
    const u32 n = get<8>();                                                                              \
    put(n&(n - 1)                                                                                        \
            ? each<Wide, A::Sum, N>(total, [n](auto x, int) { return A::of(x, n); })                     \
            : each<Wide, A::Sum, N>(total, [n](auto x, int) { return A::by_shift(x, 31 - __clz(n)); })); \
  }

#define COMBINE(op, name, A, N, result)                                                            \
  HOOK combine__##op##_##name() {                                                                  \
    put_each<Wide, A, N>(get_wide<4>(), [later = recast<Array<A, N>>(get_wide<8>())](A a, int i) { \
      A b = later.at[i];                                                                           \
      return result;                                                                               \
    });                                                                                            \
  }

// Sum and prod of integers are done unsigned (as U), so that they wrap.
#define ACCUMULATOR(name, A, U, N)      \
  COMBINE(sum, name, U, N, (a + b))     \
  COMBINE(prod, name, U, N, (a * b))    \
  COMBINE(min, name, A, N, least(a, b)) \
  COMBINE(max, name, A, N, most(a, b))

TYPE(int8, Int8)
TYPE(uint8, Uint8)
TYPE(int32, Plain<int>)
TYPE(uint32, Plain<u32>)
TYPE(int64, Plain<i64>)
TYPE(uint64, Plain<u64>)
TYPE(float16, Half)
TYPE(bfloat16, Brain)
TYPE(float32, Plain<float>)
TYPE(float64, Double)
TYPE(f8e4m3, E4M3)
TYPE(f8e5m2, E5M2)

ACCUMULATOR(int32, int, u32, 8)
ACCUMULATOR(uint32, u32, u32, 8)
ACCUMULATOR(int64, i64, u64, 1)
ACCUMULATOR(uint64, u64, u64, 1)
ACCUMULATOR(float32, float, float, 8)
ACCUMULATOR(float64, double, double, 1)

// Sums of 8-bit integers wrap, so they need no widening.
TYPE(bytes, Plain<u32>)
COMBINE(sum, bytes, u32, 2, __vadd4(a, b))

AVERAGE(int8, SignedByteAverage, 2)
AVERAGE(uint8, ByteAverage, 2)
AVERAGE(int32, Average<int>, 2)
AVERAGE(uint32, Average<u32>, 2)
AVERAGE(int64, Average<i64>, 1)
AVERAGE(uint64, Average<u64>, 1)
AVERAGE(float16, Average<float>, 4)
AVERAGE(bfloat16, Average<float>, 4)
AVERAGE(float32, Average<float>, 2)
AVERAGE(float64, Average<double>, 1)
AVERAGE(f8e4m3, TinyAverage, 8)
AVERAGE(f8e5m2, TinyAverage, 8)

HOOK conclude__undivided() { put(get_wide<4>()); }

// Float32 has at least twice the precision of these types and two bits more, so
// rounding a sum of two to it first changes nothing. A product could underflow.
#define PACKED_SUM(name, Two)                                                                       \
  HOOK combine_packed__sum_##name() {                                                               \
    auto a = recast<Array<Two, 2>>(get<2>()), b = recast<Array<Two, 2>>(get<3>());                  \
    put<0>(true);                                                                                   \
    put<1>(recast<u64>(Array<Two, 2>{__hadd2_rn(a.at[0], b.at[0]), __hadd2_rn(a.at[1], b.at[1])})); \
  }

HOOK combine_packed__unpacked() { put<0>(false), put<1>(0); }
PACKED_SUM(float16, __half2)
#if __CUDA_ARCH__ >= 900
PACKED_SUM(bfloat16, __nv_bfloat162)
#endif

HOOK fault__none() { put(u64(Fault::None)); }
HOOK fault__drop_wait() { put(u64(Fault::DropWait)); }
HOOK fault__stale_slot() { put(u64(Fault::StaleSlot)); }
HOOK fault__flip_bit() { put(u64(Fault::FlipBit)); }

#if __CUDA_ARCH__ >= 900
#define EVICT_FIRST ".reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;\n"
HOOK await_previous_grid__sm_90() { asm volatile("griddepcontrol.wait;"); }
HOOK admit_next_grid__sm_90() { asm volatile("griddepcontrol.launch_dependents;"); }
HOOK load_streaming__sm_90() {
  asm volatile(EVICT_FIRST
               "ld.global.L1::no_allocate.L2::cache_hint.v2.b64 {OPERAND0, OPERAND1}, [OPERAND2], policy;");
}
HOOK store_streaming__sm_90() {
  asm volatile(EVICT_FIRST "st.global.L2::cache_hint.v2.b64 [OPERAND0], {OPERAND1, OPERAND2}, policy;");
}
HOOK discard_line__sm_90() { asm volatile("discard.global.L2 [OPERAND0], 128;"); }
#else
HOOK await_previous_grid__sm_70() {}
HOOK admit_next_grid__sm_70() {}
HOOK load_streaming__sm_70() { asm volatile("ld.global.cs.v2.b64 {OPERAND0, OPERAND1}, [OPERAND2];"); }
HOOK store_streaming__sm_70() { asm volatile("st.global.cs.v2.b64 [OPERAND0], {OPERAND1, OPERAND2};"); }
HOOK discard_line__sm_70() {}
#endif
