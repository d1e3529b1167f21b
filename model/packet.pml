/* One lane of kernels/cuda/packet.cu. A slot has two words, and a call has one
 * to three, so a word may keep an old flag for as long as calls are short. A peer
 * that gets no data gets an empty packet, in the first word. */
#define MODULUS 12
#include "common.pml"

#define FLAGS 4 /* stands for 2^32, and divides MODULUS */
#ifndef WORDS
#define WORDS 2
#endif
#ifdef BUG_ONE_SLOT
#define SLOTS 1
#else
#define SLOTS 2
#endif

byte flag[CHANNELS * SLOTS * WORDS];
bit unread[CHANNELS * SLOTS * WORDS]; /* the data beside the flag */
byte met[CHANNELS];                   /* the sender's last handshake */

#define FLAG (seq % FLAGS)
#define WORD(channel, i) (((channel) * SLOTS + seq % SLOTS) * WORDS + (i) / PEERS % WORDS)

/* Flag and data are one 64-bit store. */
inline store(word, value, data) {
  REQUIRE(NO_OVERWRITE, !unread[word]);
  flag[word] = value;
  unread[word] = data
}

/* Does action(0) to action(n - 1) in any order, each once its guard holds. */
#define OPTION(i, guard, action) :: atomic { (todo & (1 << i)) && guard(i) -> action(i); todo = todo ^ (1 << i) }
#define EACH(n, guard, action) \
  todo = (1 << (n)) - 1; \
  do \
  OPTION(0, guard, action) OPTION(1, guard, action) OPTION(2, guard, action) OPTION(3, guard, action) \
  OPTION(4, guard, action) OPTION(5, guard, action) OPTION(6, guard, action) OPTION(7, guard, action) \
  :: todo == 0 -> break \
  OR_EXPIRE \
  od

/* Each word has a thread, which sends it to the peers and then receives theirs.
 * Threads go at their own pace, until the barrier that ends the step. */
#define SENDS (words * PEERS)
#define HAS_SENT(i) ((todo >> ((i) - (i) % PEERS)) % (1 << PEERS) == 0)
#define CARRIES(i, from, to) (FLOWS(route, from, to) || (i) < PEERS && CREDIT)
#define IS_SENT(i) CARRIES(i, me, PEER(i))
#define IS_DUE(i) CARRIES(i, PEER(i), me)
#define CAN_EXCHANGE(i) \
  (i < SENDS || HAS_SENT(i - SENDS) && (!IS_DUE(i % SENDS) || flag[WORD(FROM(i), i - SENDS)] == FLAG))

inline exchange(i) {
  if
  :: i < SENDS && IS_SENT(i) -> store(WORD(TO(i), i), FLAG, 1)
  :: i >= SENDS && IS_DUE(i % SENDS) ->
     REQUIRE(NO_STALE, unread[WORD(FROM(i), i - SENDS)]);
     unread[WORD(FROM(i), i - SENDS)] = 0
  :: else
  fi
}

/* Clears both slots of one peer. */
inline clear(i) {
  for (word : FROM(i) * SLOTS * WORDS .. (FROM(i) + 1) * SLOTS * WORDS - 1) { store(word, 0, 0) }
  word = 0
}

inline signal(i) { met[TO(i)] = seq }
#define HAS_MET(i) REACHED(met[FROM(i)], seq)

inline clear_at_wrap() {
#ifndef BUG_NO_CLEARING
  EACH_PEER(clear);
#endif
#ifndef BUG_NO_WRAP_HANDSHAKE
  EACH_PEER(signal);
  AWAIT_PEERS(HAS_MET);
#endif
#ifndef BUG_FLAG_ZERO
  seq = NEXT(seq)
#endif
}

active [RANKS] proctype lane() {
  byte me = _pid - 1, seq, left, route, steps, words, word, todo;
  do
  :: atomic { left == 0 -> next_call(left, route, steps); LOAD_BASE(seq) }
  :: atomic { left > 0 -> words = (left < WORDS -> left : WORDS); left = left - words; seq = NEXT(seq) };
     if
     :: FLAG == 0 -> clear_at_wrap()
     :: else
     fi;
     EACH(2 * SENDS, CAN_EXCHANGE, exchange);
     atomic { words = 0; route = (left > 0 -> route : ALL) }
  od unless { halted[me] }
}
