// The plain types that kernels and the hook library share.
#pragma once

#define INLINE __device__ __forceinline__

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

// Sixteen bytes of elements: the unit of every load and store.
struct alignas(16) Vec {
  u64 lo, hi;
};

// The running results for eight bytes of elements. Each type uses as much of it
// as it needs, and the rest is optimised away.
struct Wide {
  u64 bits[4];
};

// Faults that tests inject. Elsewhere fault() is the constant None.
enum class Fault : u64 { None, DropWait, StaleSlot, FlipBit };
