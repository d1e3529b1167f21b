/* All lanes of kernels/cuda/direct.cuh. A call's size is the chunks in a share;
 * it decides how many lanes take part, so their bases drift apart. The host's
 * directCall.run, which takes its lanes in turn, is one of these interleavings. */
#include "common.pml"

#ifndef LANES
#define LANES 2
#endif

byte entered[CHANNELS * LANES], exited[CHANNELS * LANES];

/* By rank. Between calls the caller owns the buffers, and rewrites them. */
byte chunks[RANKS];  /* of the running call; zero between calls */
byte running[RANKS]; /* a bit for each lane that has not finished */
byte ticket[RANKS];
byte written[RANKS]; /* chunks of the output, from all ranks */

#define ACTIVE (chunks[me] < LANES -> chunks[me] : LANES)
#define CALL(rank) ((absent >> (rank)) & 1)
#define MINE(channel) ((channel) * LANES + index)
#define HAS_ENTERED(i) REACHED(entered[MINE(FROM(i))], seq)
#define HAS_EXITED(i) REACHED(exited[MINE(FROM(i))], seq)

inline enter(i) { entered[MINE(TO(i))] = seq }
inline leave(i) { exited[MINE(TO(i))] = seq }

/* Reads a chunk of a rank's input and writes it in that rank's output. */
inline touch(rank) {
  REQUIRE(NO_TRESPASS, chunks[rank] > 0 && CALL(rank) == CALL(me));
  written[rank]++
}

inline touch_peer(i) { touch(PEER(i)) }

/* After its first chunk, a lane takes whichever the ticket gives it. */
inline work() {
  do
  :: atomic { chunk < chunks[me] -> touch(me) };
     EACH_PEER(touch_peer);
     atomic {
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
  :: atomic { next_call(chunks[me]); written[me] = 0; running[me] = (1 << ACTIVE) - 1 };
     atomic {
       running[me] == 0;
       REQUIRE(NO_STALE, written[me] == RANKS * chunks[me]);
       chunks[me] = 0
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
