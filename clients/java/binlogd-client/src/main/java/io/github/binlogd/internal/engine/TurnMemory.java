package io.github.binlogd.internal.engine;

import java.time.Instant;

/** What an instance remembers of its last turns. */
final class TurnMemory {
  /** Events that were handled, and that the durable may not have been moved past. */
  HandledRange done = HandledRange.NONE;

  /** Events that other handlers have had, from a transaction that must be read again. */
  HandledRange doneInTransaction = HandledRange.NONE;

  /** How many messages the last turn took. */
  int lastTaken;

  /** When the last of them was stored. */
  Instant lastStored = Instant.EPOCH;

  /** The event that ended a turn by failing. */
  MessageKey failing = MessageKey.NONE;

  /** How many attempts that event has had. */
  int failures;

  /** The latest rewind before all that is remembered here. */
  String rewind = "";

  /** Lets events come again that this instance has had. */
  void forgetBefore(String latestRewind) {
    rewind = latestRewind;
    done = HandledRange.NONE;
    doneInTransaction = HandledRange.NONE;
    failing = MessageKey.NONE;
  }
}
