/**
 * Reads rows into the application's types.
 *
 * <p>A value that does not fit, or a column that is missing, is an error and never a null or a
 * zero. No message quotes a value, so Jackson's own exceptions do not leave this package.
 */
package io.github.binlogd.internal.row;
