package io.github.binlogd.internal.dispatch;

import io.github.binlogd.Op;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.row.Json;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Optional;
import java.util.Set;

/** Names the row that an event changes. All rows of a table without a key count as one. */
record RowKey(TableName table, String key) {
  private static final Set<Op> ROW_OPS = EnumSet.of(Op.INSERT, Op.UPDATE, Op.DELETE, Op.READ);

  /** Returns nothing for an event that concerns other rows too, or may. */
  static Optional<RowKey> of(Item item) {
    Event event = item.event();
    boolean isOfRow = event.topic().knownOp().filter(ROW_OPS::contains).isPresent();
    if (!isOfRow || !item.isReadable() || event.object().isPresent() || changesKey(event)) {
      return Optional.empty();
    }
    String key = event.keyJson().map(Json::toString).orElse("");
    return Optional.of(new RowKey(event.topic().table(), fold(key)));
  }

  private static boolean changesKey(Event event) {
    return !event.changed().isEmpty()
        && event.keyJson().isPresent()
        && !Collections.disjoint(event.keyJson().get().members().keySet(), event.changed());
  }

  /** Most collations ignore case. String's own methods go by a letter's place in its word. */
  private static String fold(String text) {
    var folded = new StringBuilder(text.length());
    text.codePoints()
        .forEach(c -> folded.appendCodePoint(Character.toLowerCase(Character.toUpperCase(c))));
    return folded.toString();
  }
}
