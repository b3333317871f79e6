/**
 * Keeps a {@link io.github.binlogd.CopyHandler}'s tables equal to the source: applies messages to
 * it, and asks binlogd for the backfills that the ledger wants.
 *
 * <p>A table is swept only after a truncate or a drop, or at the end of a complete snapshot of
 * which this durable has had every message.
 */
package io.github.binlogd.internal.copy;
