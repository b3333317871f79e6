/**
 * What the engine's other packages use to wait, to stop and to fail.
 *
 * <p>The engine's threads are stopped by a {@link io.github.binlogd.internal.flow.Signal}, and are
 * interrupted only while they run the program's code. A {@link
 * io.github.binlogd.internal.flow.TransientException} makes the consumer attach again, and a {@link
 * io.github.binlogd.BinlogException} stops it.
 */
package io.github.binlogd.internal.flow;
