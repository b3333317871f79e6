package io.github.binlogd;

import java.util.Optional;
import java.util.OptionalLong;

/**
 * What a {@link BinlogConsumer} is doing.
 *
 * @param problem why it waits, retries or has failed, or which call hangs. It quotes no row's
 *     values.
 * @param pending how many messages waited for the durable at the last look
 * @param copiesReady whether every {@link CopyHandler} has its tables whole, as it is without any
 */
public record Status(
    State state, Optional<String> problem, OptionalLong pending, boolean copiesReady) {
  /** The stages of a consumer's life. */
  public enum State {
    /** It has not been started. */
    NEW,
    /** It waits for NATS, or for the stream to exist. */
    WAITING,
    /** It handles changes, or is ready to. */
    RUNNING,
    /** A change has failed and is being tried again. Later ones wait. */
    RETRYING,
    /** It has stopped, and a person must act. */
    FAILED,
    /** It was closed. */
    STOPPED
  }
}
