/**
 * Reads the stream past the head, through a consumer of the instance's own that takes no
 * acknowledgements.
 *
 * <p>A reader yields nothing unless that is known to follow the earlier messages without a hole.
 * The durable can go on without one, so any doubt ends the reader.
 */
package io.github.binlogd.internal.read;
