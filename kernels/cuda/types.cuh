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

// What the host promises, or asks, when it loads a kernel. plan.Form has the same values.
enum class Form : u64 {
  Whole = 1,        // the buffers and parts are whole, aligned vectors
  Moves = 2,        // nothing is reduced
  Scatters = 4,     // the input has a part for each rank
  Gathers = 8,      // and the output
  TwoVectors = 16,  // a thread has two vectors of a chunk
  Streams = 32,     // the outputs are far larger than L2
  Staggers = 64,    // Call::stagger may be more than zero
  Everyone = 128,   // data passes both ways between two ranks
  Loops = 256,      // a lane has several chunks
  Fenced = 512,     // direct's entry has a fence: some link is not known to be NVLink
  FewLanes = 1024,  // a bulk lane draws no tickets, and reduces a chunk of two inputs at once
  Uneven = 2048,    // direct's tasks differ in length
};

// Faults that tests inject. Elsewhere fault() is the constant None.
enum class Fault : u64 { None, DropWait, StaleSlot, FlipBit };
