// Hooks stand for whatever depends on the type, the operator, the number of inputs
// or the architecture. Each is a line "hook NAME OPERANDS;" in the PTX, which
// ptx.Module replaces with a body from library.cu before the driver compiles
// it. So a kernel is embedded once, and a run compiles only what it uses.
// (Calls would not do: the driver's compiler does not inline them.)
#pragma once

#include "types.cuh"

#define WIDE(constraint, w) \
  constraint(w.bits[0]), constraint(w.bits[1]), constraint(w.bits[2]), constraint(w.bits[3])

INLINE Wide widen(u64 elements) {
  Wide w;
  asm("hook widen %0 %1 %2 %3 %4;" : WIDE("=l", w) : "l"(elements));
  return w;
}

INLINE Wide combine(Wide earlier, Wide later) {
  Wide w;
  asm("hook combine %0 %1 %2 %3 %4 %5 %6 %7 %8 %9 %10 %11;"
      : WIDE("=l", w)
      : WIDE("l", earlier), WIDE("l", later));
  return w;
}

// Divides, for avg.
INLINE Wide conclude(Wide total, u64 ranks) {
  Wide w;
  asm("hook conclude %0 %1 %2 %3 %4 %5 %6 %7 %8;" : WIDE("=l", w) : WIDE("l", total), "l"(ranks));
  return w;
}

INLINE u64 narrow(Wide total) {
  u64 elements;
  asm("hook narrow %0 %1 %2 %3 %4;" : "=l"(elements) : WIDE("l", total));
  return elements;
}

// Where one instruction gives the contract's bits for two inputs, sets elements
// to its result and returns true.
INLINE bool combine_packed(u64& elements, u64 earlier, u64 later) {
  u64 done;
  asm("hook combine_packed %0 %1 %2 %3;" : "=l"(done), "=l"(elements) : "l"(earlier), "l"(later));
  return done;
}

// Call::ins, rounded up to a power of two.
INLINE u64 fan_in() {
  u64 inputs;
  asm("hook fan_in %0;" : "=l"(inputs));
  return inputs;
}

INLINE bool has(Form form) {
  u64 forms;
  asm("hook form %0;" : "=l"(forms));
  return forms & u64(form);
}

INLINE Fault fault() {
  u64 which;
  asm("hook fault %0;" : "=l"(which));
  return Fault(which);
}

// Programmatic dependent launch; both do nothing before sm_90.
INLINE void await_previous_grid() { asm volatile("hook await_previous_grid;" ::: "memory"); }
INLINE void admit_next_grid() { asm volatile("hook admit_next_grid;"); }

// A message that streams through once tells L2 not to keep it, so that slots stay.
INLINE Vec load_streaming(const u8* from) {
  Vec v;
  asm volatile("hook load_streaming %0 %1 %2;" : "=l"(v.lo), "=l"(v.hi) : "l"(from) : "memory");
  return v;
}

INLINE void store_streaming(u8* to, Vec v) {
  asm volatile("hook store_streaming %0 %1 %2;" ::"l"(to), "l"(v.lo), "l"(v.hi) : "memory");
}

// Drops a 128-byte line from L2 instead of writing it back. It counts as a write.
INLINE void discard_line(const u8* line) { asm volatile("hook discard_line %0;" ::"l"(line) : "memory"); }
