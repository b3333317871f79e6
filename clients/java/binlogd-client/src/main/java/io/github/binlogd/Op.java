package io.github.binlogd;

/** What a {@link Change} did. The library passes over operations that a later binlogd may add. */
public enum Op {
  INSERT,
  UPDATE,
  DELETE,
  /** A row of a snapshot. It is no change, and may have been seen before. */
  READ,
  TRUNCATE,
  DDL
}
