/**
 * Checks the program's subscriptions, and leads each subject to the first handler that takes it.
 *
 * <p>A consumer claims just what it has a route for.
 */
package io.github.binlogd.internal.route;
