/**
 * The durable consumer that all instances share, and what they keep in its metadata: claims, the
 * bookmark and the copies' ledger. Instances in other languages share these, so their formats are
 * those of docs/reference/protocol.md.
 *
 * <p>The durable is changed only under its lock, and moved only by a live {@link
 * io.github.binlogd.internal.durable.Hold}.
 */
package io.github.binlogd.internal.durable;
