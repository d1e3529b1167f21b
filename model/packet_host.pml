/* One lane of packetCall.step in transport/host_packet.go. A rank writes its own
 * outbox, and the peers that need it read it. A long payload takes two of a call's size, and
 * a short one what is left. */
#include "common.pml"

#ifdef BUG_ONE_SLOT
#define BOXES 1
#else
#define BOXES 2
#endif

byte sequence[RANKS * BOXES];
byte payload[2 * RANKS * BOXES]; /* the short places, then the long ones */
byte readers[2 * RANKS * BOXES]; /* peers that have still to read it */

#define BOX(rank) ((rank) * BOXES + seq % BOXES)
#define DATA(rank) (seq * RANKS + (rank))
#define HAS_PACKET(i) (!HEEDS(route, i) || REACHED(sequence[BOX(PEER(i))], seq))
#define READERS (FLOWS(route, me, PEER(0)) + (PEERS > 1 && FLOWS(route, me, PEER(1))))

/* A pair takes turns in the same two long places. */
#if RANKS == 2
#define LONG(rank) (((rank) + seq % BOXES) % RANKS)
#else
#define LONG(rank) BOX(rank)
#endif
#define PLACE(rank) (is_long -> RANKS * BOXES + LONG(rank) : BOX(rank))

inline fill() {
  REQUIRE(NO_OVERWRITE, readers[PLACE(me)] == 0);
  payload[PLACE(me)] = DATA(me);
  readers[PLACE(me)] = READERS
}

inline send() { WHEN(READERS > 0, fill()) }

inline read(place, data) {
  REQUIRE(NO_STALE, readers[place] > 0 && payload[place] == data);
  readers[place] = (readers[place] > 0 -> readers[place] - 1 : 0);
  payload[place] = (readers[place] > 0 -> payload[place] : 0)
}

inline reduce(i) { WHEN(FLOWS(route, PEER(i), me), read(PLACE(PEER(i)), DATA(PEER(i)))) }

inline step() {
#ifdef BUG_PUBLISH_FIRST
  sequence[BOX(me)] = seq;
  send();
#else
  send();
  sequence[BOX(me)] = seq;
#endif
  AWAIT_PEERS(HAS_PACKET);
  EACH_PEER(reduce)
}

active [RANKS] proctype lane() {
  byte me = _pid - 1, seq, left, route, steps;
  bit is_long;
  do
  :: atomic { left == 0 -> next_call(left, route, steps); LOAD_BASE(seq) }
  :: atomic { left > 0 -> is_long = left > 1; left = left - 1 - is_long; seq = NEXT(seq) };
     step();
     atomic { is_long = 0; route = (left > 0 -> route : 0) }
  od unless { halted[me] }
}
