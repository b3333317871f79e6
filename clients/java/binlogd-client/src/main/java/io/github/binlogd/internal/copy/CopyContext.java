package io.github.binlogd.internal.copy;

import java.util.concurrent.Executor;

/**
 * What the copies of one consumer share.
 *
 * @param concurrency how many calls may write rows at once
 */
public record CopyContext(String consumer, LedgerStore ledger, int concurrency, Executor workers) {}
