/**
 * Runs a consumer: attaches to the durable, and takes turns at its messages as
 * docs/reference/protocol.md describes.
 *
 * <p>One thread does all of that, and so the classes here need no locks. The durable moves past a
 * message only when every message up to it has been handled, given up, or found to be for nobody.
 */
package io.github.binlogd.internal.engine;
