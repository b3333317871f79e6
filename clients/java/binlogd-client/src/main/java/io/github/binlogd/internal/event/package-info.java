/**
 * Reads what binlogd stores in its stream: subjects, events, notices and backfills. It does no I/O.
 */
package io.github.binlogd.internal.event;
