package io.github.binlogd;

/**
 * A change with its rows.
 *
 * @param before the old row of an update or a delete, and otherwise null
 * @param after the new row of an insert, an update or a read, and otherwise null
 */
public record RowChange<T>(Change change, T before, T after) {}
