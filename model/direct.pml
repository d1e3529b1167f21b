/* All lanes of kernels/cuda/direct.cuh. A call's size is the chunks of a rank's work;
 * it decides how many lanes take part, so their bases drift apart. The host's
 * directCall.run, which takes its lanes in turn, is one of these interleavings. */
#define STEPS 2
#include "common.pml"

#ifndef LANES
#define LANES 2
#endif

byte entered[CHANNELS * LANES], exited[CHANNELS * LANES];

/* By rank. Between calls the caller owns the buffers, and rewrites them. */
byte chunks[RANKS], route[RANKS], steps[RANKS]; /* of the running call; zero between calls */
byte running[RANKS];                            /* a bit for each lane that has not finished */
byte ticket[RANKS];
short written[RANKS]; /* a bit for each PIECE of the output */

#define ACTIVE (chunks[me] < LANES -> chunks[me] : LANES)
#define CALL(rank) len(calls[rank])
#define MINE(channel) ((channel) * LANES + index)
#define HAS_ENTERED(i) (!HEEDS(route[me], i) || REACHED(entered[MINE(FROM(i))], seq))
#define HAS_EXITED(i) (!HEEDS(route[me], i) || REACHED(exited[MINE(FROM(i))], seq))

/* With two steps a rank makes its share of every output. With one it makes all of its own.
 * A rank that writes its input to its peers touches no more than in the first case. */
#define SHARED (steps[me] == 2)
#define HAS_OUTPUT(rank) (!ENDS_AT_ROOT(route[me]) || route[me] == TO_ROOT(rank))
#define READS(rank) FLOWS((SHARED -> TO_SHARES(route[me]) : route[me]), rank, me)
#define WRITES(rank) (HAS_OUTPUT(rank) && (SHARED || rank == me))
#define PIECE (1 << (SHARED -> me * chunks[me] + chunk : chunk))
#define PIECES (HAS_OUTPUT(me) * ((1 << (SHARED -> RANKS : 1) * chunks[me]) - 1))

/* Whether a rank's output replaces an input that peers read. A call is in place whenever it
 * may be. Collectives with parts are the milder case: a rank replaces only its own part. */
#ifdef BUG_ONE_STEP_IN_PLACE
#define IN_PLACE(rank) (route[me] != TO_NEXT && route[me] != FROM_ROOT(rank))
#else
#define IN_PLACE(rank) ((SHARED || route[me] > TO_NEXT) && route[me] != FROM_ROOT(rank))
#endif

inline enter(i) { entered[MINE(TO(i))] = seq }
inline leave(i) { exited[MINE(TO(i))] = seq }

/* Reads a piece of a rank's input, writes it in that rank's output, or both, or neither. */
inline touch(rank) {
  REQUIRE(NO_TRESPASS, !(READS(rank) || WRITES(rank)) || chunks[rank] > 0 && CALL(rank) == CALL(me));
  REQUIRE(NO_OVERWRITE, !(READS(rank) && IN_PLACE(rank) && (written[rank] & PIECE)));
  written[rank] = written[rank] | WRITES(rank) * PIECE
}

inline touch_peer(i) { touch(PEER(i)) }

/* After its first chunk, a lane takes whichever the ticket gives it. */
inline work() {
  do
  :: chunk < chunks[me] ->
     EACH_PEER(touch_peer);
     atomic {
       touch(me);
       chunk = ACTIVE + ticket[me];
       ticket[me] = (chunks[me] > ACTIVE -> (ticket[me] + 1) % chunks[me] : 0)
     }
  :: atomic { chunk >= chunks[me] -> chunk = 0 }; break
  od
}

inline between_handshakes() {
  EACH_PEER(enter);
#ifndef BUG_NO_ENTRY_HANDSHAKE
  AWAIT_PEERS(HAS_ENTERED);
#endif
#ifdef BUG_PUBLISH_FIRST
  EACH_PEER(leave);
  work();
#else
  work();
  EACH_PEER(leave);
#endif
#ifndef BUG_NO_EXIT_HANDSHAKE
  AWAIT_PEERS(HAS_EXITED)
#endif
}

active [RANKS] proctype caller() {
  byte me = _pid - 1;
  do
  :: atomic { next_call(chunks[me], route[me], steps[me]); written[me] = 0; running[me] = (1 << ACTIVE) - 1 };
     atomic {
       running[me] == 0;
       REQUIRE(NO_STALE, written[me] == PIECES);
       chunks[me] = 0; route[me] = 0; steps[me] = 0; written[me] = 0
     }
  od unless { halted[me] }
}

active [RANKS * LANES] proctype lane() {
  byte me = (_pid - 1) % RANKS, index = (_pid - 1) / RANKS - 1, seq, chunk;
  do
  :: atomic { running[me] & (1 << index) -> LOAD_BASE(seq); seq = NEXT(seq); chunk = index };
     between_handshakes();
     running[me] = running[me] ^ (1 << index)
  od unless { halted[me] }
}
