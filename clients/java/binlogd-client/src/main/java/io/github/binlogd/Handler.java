package io.github.binlogd;

/**
 * Code that takes changes. A call that throws is tried again, and later changes wait. A change can
 * come more than once: see {@link Change#mark}.
 */
public sealed interface Handler
    permits TableHandler, BatchHandler, TransactionHandler, CopyHandler {}
