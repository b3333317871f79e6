package io.github.binlogd.driver;

/** The rows of most scenarios. */
record Row(long id, String note) {}
