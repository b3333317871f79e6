package io.github.binlogd;

import java.time.Instant;

/**
 * Messages that left the stream before this consumer had read them. Nothing tells what they were,
 * so they may all have been of other tables.
 *
 * @param stream the {@link Change#stream} that held them
 * @param first the first one's sequence
 * @param last the last one's, or zero if the stream was made anew
 * @param after they were stored after this time
 * @param before and before this one
 */
public record Gap(
    Cause cause, String stream, long first, long last, Instant after, Instant before) {
  /** How the messages came to be lost. */
  public enum Cause {
    /** They expired, were pushed out by the stream's limits, or were purged. */
    REMOVED,
    /** The stream was deleted and made anew. */
    STREAM_RECREATED,
    /** The durable was deleted, and the new one begins later than the old one had got. */
    DURABLE_RECREATED
  }
}
