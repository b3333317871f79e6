/**
 * Notices when messages leave the stream before the durable has got past them.
 *
 * <p>The bookmark moves only after a look at the stream has shown that all the messages after it
 * are still there, or while a pull was waiting that any event would have gone to. While it has a
 * gap that is not accepted, no turn begins.
 */
package io.github.binlogd.internal.gap;
