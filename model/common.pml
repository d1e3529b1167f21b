/* What the models share: counters that wrap, an endless series of calls of
 * changing sizes, waits with a deadline, and a rank that may stop at any moment.
 * model_test.go sets the bounds and the bugs with -D. */

#ifndef RANKS
#define RANKS 2
#endif
#ifndef MODULUS
#define MODULUS 4 /* stands for 2^64 */
#endif
#define MAX_SIZE 3
#define PEERS (RANKS - 1)

/* The properties. A broken variant checks only the one that it should violate.
 * That every wait ends is spin's own check for invalid end states. */
#define NO_DEADLOCK  1 /* no wait expires unless a rank has stopped */
#define NO_OVERWRITE 2 /* nothing is overwritten before it is read */
#define NO_STALE     4 /* whatever is accepted was written for this step */
#define NO_TRESPASS  8 /* a rank's buffers are touched only during its call */
#ifndef CHECKED
#define CHECKED 15
#endif
#define REQUIRE(property, holds) assert(!(CHECKED & property) || (holds))

#define NEXT(seq) (((seq) + 1) % MODULUS)
#define BACK(seq, n) (((seq) + MODULUS - (n)) % MODULUS)
#define REACHED(counter, seq) (BACK(counter, seq) < MODULUS / 2) /* signed difference */

/* Inside a process of rank `me`. A channel is its state in the receiver's memory. */
#define PEER(i) ((me + 1 + (i) % PEERS) % RANKS)
#define CHANNEL(receiver, sender) ((receiver) * PEERS + (sender) - ((sender) > (receiver)))
#define TO(i) CHANNEL(PEER(i), me)
#define FROM(i) CHANNEL(me, PEER(i))
#define CHANNELS (RANKS * PEERS)

/* A rank's processes run `unless { halted[me] }`, and end in no other way. So in
 * a valid end state one rank has stopped and every other has timed out. */
bit halted[RANKS];

/* The ranks are alike, so it is enough that rank 0 may stop. */
active proctype stop() {
  if
  :: halted[0] = 1
  :: skip
  fi
}

/* The deadline is longer than any delay: it expires when nothing else can move. */
#ifdef BUG_NO_DEADLINE
#define OR_EXPIRE :: false
#else
#define OR_EXPIRE :: atomic { timeout -> REQUIRE(NO_DEADLOCK, halted[0]); halted[me] = 1 }
#endif

/* Acts for the one or two peers in either order, as the threads of a block may. */
#if PEERS == 1
#define EACH_PEER(action) atomic { action(0) }
#else
#define EACH_PEER(action) \
  if :: atomic { action(0) }; atomic { action(1) } :: atomic { action(1) }; atomic { action(0) } fi
#endif

#define AWAIT(condition) if :: condition OR_EXPIRE fi
#define AWAIT_PEERS(holds) AWAIT(holds(0) && holds(1))

/* Every rank makes the same calls: the first to come to one picks its size. */
byte next_size;
byte absent; /* a bit for each rank that has not come to that call */

inline next_call(size) {
  atomic {
    if
    :: absent == 0 -> select(next_size : 1 .. MAX_SIZE); absent = (1 << RANKS) - 1
    :: absent & (1 << me)
    fi;
    size = next_size;
    absent = absent ^ (1 << me);
    next_size = (absent == 0 -> 0 : next_size)
  }
}

/* A lane's base carries over from call to call. */
#ifdef BUG_BASE_RESET
#define LOAD_BASE(seq) seq = 0
#else
#define LOAD_BASE(seq) skip
#endif
