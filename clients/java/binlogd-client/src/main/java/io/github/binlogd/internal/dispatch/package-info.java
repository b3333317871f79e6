/**
 * Turns the events of one turn into calls of the program's handlers, and tries those until they
 * succeed. It knows nothing of the durable.
 *
 * <p>The changes of one row are called in order. Whatever fails, {@link
 * io.github.binlogd.internal.dispatch.Dispatcher#firstUnfinished} is not past an event whose call
 * has neither returned nor been given up.
 */
package io.github.binlogd.internal.dispatch;
