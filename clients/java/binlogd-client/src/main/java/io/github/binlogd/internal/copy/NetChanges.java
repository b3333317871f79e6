package io.github.binlogd.internal.copy;

import io.github.binlogd.BinlogException;
import io.github.binlogd.Op;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.row.Json;
import io.github.binlogd.internal.row.RowReader;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a run of changes comes to for one table: the last word on each key. */
final class NetChanges<T> {
  private final RowReader<T> reader;
  private final Map<Map<String, Json>, T> upserts = new LinkedHashMap<>();
  private final Map<Map<String, Json>, Map<String, Object>> deletes = new LinkedHashMap<>();
  private boolean partial;

  NetChanges(RowReader<T> reader) {
    this.reader = reader;
  }

  /** Takes an insert, an update, a delete or a read. */
  void add(Event event) {
    Map<String, Json> key = event.keyJson().orElseThrow(() -> keyless(event)).members();
    if (event.op() == Op.DELETE) {
      delete(key, event.key());
      return;
    }
    if (event.partial()) {
      partial = true;
      return;
    }
    if (event.op() == Op.UPDATE) {
      Map<String, Json> before = event.beforeJson().map(Json::members).orElse(Map.of());
      Map<String, Json> after = event.afterJson().map(Json::members).orElse(Map.of());
      if (before.isEmpty() || !before.keySet().equals(after.keySet())) {
        partial = true;
        return;
      }
      Map<String, Json> oldKey = withValuesOf(before, key);
      if (!oldKey.equals(key)) {
        delete(oldKey, withValuesOf(event.before(), event.key()));
      }
    }
    deletes.remove(key);
    upserts.put(key, event.after(reader));
  }

  List<T> rows() {
    return List.copyOf(upserts.values());
  }

  List<Map<String, Object>> deletedKeys() {
    return List.copyOf(deletes.values());
  }

  /** Tells whether the source has logged only some columns of a row. */
  boolean isPartial() {
    return partial;
  }

  private void delete(Map<String, Json> key, Map<String, Object> values) {
    upserts.remove(key);
    deletes.put(key, values);
  }

  private static <V> Map<String, V> withValuesOf(Map<String, V> row, Map<String, V> key) {
    Map<String, V> result = new LinkedHashMap<>(key);
    result.replaceAll(row::getOrDefault);
    return Collections.unmodifiableMap(result);
  }

  private static BinlogException keyless(Event event) {
    return new BinlogException(
        Subjects.describe(event.topic().table())
            + " has no key, so it cannot be copied; give it one, or leave it out of the CopyHandler's patterns");
  }
}
