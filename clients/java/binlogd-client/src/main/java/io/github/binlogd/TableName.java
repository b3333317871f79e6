package io.github.binlogd;

/**
 * The name of a table at the source.
 *
 * @param table empty for an event about a whole database
 */
public record TableName(String db, String table) {
  @Override
  public String toString() {
    return table.isEmpty() ? db : db + "." + table;
  }
}
