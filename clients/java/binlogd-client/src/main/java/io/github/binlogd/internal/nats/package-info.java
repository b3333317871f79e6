/**
 * Speaks the JetStream API, by plain requests: the client's typed calls drop the settings that they
 * do not know, and cannot bound several requests by one deadline.
 *
 * <p>Nothing is sent while the connection is down, since the client would keep it and send it late.
 * Every failure is a {@link io.github.binlogd.internal.flow.TransientException}.
 */
package io.github.binlogd.internal.nats;
