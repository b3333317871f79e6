package io.github.binlogd;

import java.time.Duration;
import java.util.Optional;

/**
 * The outcome of one attempt at a change.
 *
 * @param number counts from 1
 * @param duration that of the call, which the changes of a batch or a transaction share
 * @param lag the time from the commit at the source to the end of the call
 */
public record Attempt(int number, Optional<Throwable> failure, Duration duration, Duration lag) {}
