package io.github.binlogd.internal.copy;

import io.github.binlogd.CopyHandler;
import io.github.binlogd.Notice;
import io.github.binlogd.Op;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.NoticeReceiver;
import io.github.binlogd.internal.durable.CopiedTable;
import io.github.binlogd.internal.durable.Ledger;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.event.UnreadableException;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.row.RowReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Applies messages to a {@link CopyHandler}, and notes in the ledger what they say of its tables.
 */
public final class Copier<T> implements NoticeReceiver {
  /** What a copy claims. */
  public static final List<String> OPS =
      Stream.concat(Stream.of(Op.values()).map(Topic::op), Stream.of(Topic.NOTICE, Topic.BACKFILL))
          .toList();

  private static final Set<Op> ROW_OPS = EnumSet.of(Op.INSERT, Op.UPDATE, Op.DELETE, Op.READ);

  private final CopyHandler<T> handler;
  private final RowReader<T> reader;
  private final List<TablePattern> patterns;
  private final boolean takesCascades;
  private final CopyContext context;
  private final Grouping.Batch limits;
  private final RowWriter<T> writer;

  public Copier(
      CopyHandler<T> handler,
      RowReader<T> reader,
      List<TablePattern> patterns,
      boolean takesCascades,
      CopyContext context) {
    this.handler = handler;
    this.reader = reader;
    this.patterns = patterns;
    this.takesCascades = takesCascades;
    this.context = context;
    this.limits = new Grouping.Batch(handler.maxChanges(), Duration.ZERO);
    this.writer = new RowWriter<>(handler, limits.maxChanges(), context);
    if (limits.maxChanges() < 1) {
      throw new IllegalArgumentException("maxChanges must be at least 1");
    }
  }

  CopyHandler<T> handler() {
    return handler;
  }

  List<TablePattern> patterns() {
    return patterns;
  }

  @Override
  public Grouping grouping() {
    return limits;
  }

  /**
   * Is true for a cascade that gives rows another parent. Applying one again is harmless only while
   * nothing after it has been applied, since a later one may have given other rows the old parent.
   */
  @Override
  public boolean needsOwnTurn(Event event) {
    try {
      return event.topic().op().equals(Topic.NOTICE)
          && event.notice().set().values().stream().anyMatch(Objects::nonNull);
    } catch (UnreadableException e) {
      return false; // that shows when it is applied
    }
  }

  @Override
  public void receive(List<Event> events, Calls calls) throws CallFailure {
    List<Event> rows = new ArrayList<>();
    for (Event event : events) {
      if (event.topic().knownOp().filter(ROW_OPS::contains).isPresent()) {
        rows.add(event);
      } else {
        applyRows(rows, calls);
        rows.clear();
        applyOther(event, calls);
      }
    }
    applyRows(rows, calls);
  }

  @Override
  public void receive(Notice notice, String stream, Calls calls) throws CallFailure {
    TableName table = notice.table();
    String kind = notice.kind();
    boolean isWhole =
        notice.from().isEmpty()
            && notice.to().isEmpty()
            && (notice.consumer().isEmpty() || notice.consumer().equals(context.consumer()));
    if (kind.equals(Notice.CASCADE) && takesCascades) {
      calls.run(() -> handler.cascade(table, notice.where(), notice.set()));
    } else if (kind.equals(Notice.STALE) && notice.reason().equals("unselected")) {
      edit(
          calls,
          ledger ->
              ledger.entry(table).ifPresent(entry -> ledger.put(table, CopiedTable.UNSELECTED)));
    } else if (kind.equals(Notice.CASCADE) || kind.equals(Notice.STALE)) {
      editEntry(table, calls, entry -> entry.select().want());
    } else if (kind.equals(Notice.SNAPSHOT_BEGIN) && isWhole) {
      editEntry(
          table,
          calls,
          entry ->
              entry.select().begin(notice.snapshot(), CopyMarks.of(stream, notice.sequence())));
    } else if (kind.equals(Notice.SNAPSHOT_END) && isWhole) {
      endSnapshot(notice, calls);
    }
  }

  /** No snapshot begins between these changes, so they can share a mark. */
  private void applyRows(List<Event> events, Calls calls) throws CallFailure {
    if (events.isEmpty()) {
      return;
    }
    Map<TableName, NetChanges<T>> byTable = new LinkedHashMap<>();
    // Reading a row runs the program's constructors.
    calls.run(
        () ->
            events.forEach(
                event ->
                    byTable
                        .computeIfAbsent(event.topic().table(), table -> new NetChanges<>(reader))
                        .add(event)));
    for (Map.Entry<TableName, NetChanges<T>> entry : byTable.entrySet()) {
      TableName table = entry.getKey();
      NetChanges<T> changes = entry.getValue();
      // Deletes come first, since the copy may take two keys for the same that differ here by case.
      writer.delete(table, changes.deletedKeys(), calls);
      writer.upsert(table, changes.rows(), markOf(events.get(0)), calls);
      if (changes.isPartial()) {
        editEntry(table, calls, CopiedTable::want);
      }
    }
  }

  private void applyOther(Event event, Calls calls) throws CallFailure {
    TableName table = event.topic().table();
    if (event.topic().op().equals(Topic.BACKFILL)) {
      List<T> rows =
          calls.get(() -> event.rows().stream().map(row -> reader.read(row, table)).toList());
      writer.upsert(table, rows, markOf(event), calls);
    } else if (event.topic().op().equals(Topic.NOTICE)) {
      receive(calls.get(event::notice), event.stream(), calls);
    } else if (event.op() == Op.TRUNCATE) {
      calls.run(() -> handler.sweep(table, markOf(event)));
    } else {
      applyDdl(event, calls);
    }
  }

  private void applyDdl(Event event, Calls calls) throws CallFailure {
    TableName table = event.topic().table();
    String action = table.table().isEmpty() ? "" : event.action().orElse("");
    // The sweep comes first, since onDdl may drop the copy's own table.
    if (action.equals("drop")) {
      calls.run(() -> handler.sweep(table, markOf(event)));
    }
    calls.run(() -> handler.onDdl(event));
    if (action.equals("drop")) {
      edit(calls, ledger -> ledger.forget(table));
    } else if (action.equals("create")) {
      editEntry(table, calls, entry -> entry);
    }
  }

  /** Sweeps a table if this durable has had all of its snapshot. */
  private void endSnapshot(Notice notice, Calls calls) throws CallFailure {
    TableName table = notice.table();
    Function<Ledger, Optional<CopiedTable>> begun =
        ledger ->
            ledger
                .entry(table)
                .filter(
                    entry ->
                        !entry.snapshot().isEmpty() && entry.snapshot().equals(notice.snapshot()));
    Optional<CopiedTable> known = begun.apply(context.ledger().read());
    if (known.isEmpty()) {
      return;
    }
    boolean complete = notice.complete() && !context.ledger().mayHaveHoles();
    if (complete) {
      calls.run(() -> handler.sweep(table, known.get().since()));
      context.ledger().swept(table);
    }
    edit(
        calls,
        ledger -> begun.apply(ledger).ifPresent(entry -> ledger.put(table, entry.end(complete))));
  }

  /** A table that a message tells of before the listing has yet to be copied, like those listed. */
  private void editEntry(TableName table, Calls calls, UnaryOperator<CopiedTable> change) {
    edit(
        calls,
        ledger -> {
          boolean isListed =
              patterns.stream()
                  .anyMatch(pattern -> pattern.matches(table) && ledger.isListed(pattern));
          ledger.put(
              table,
              change.apply(
                  ledger.entry(table).orElse(isListed ? CopiedTable.WHOLE : CopiedTable.UNCOPIED)));
        });
  }

  private void edit(Calls calls, Consumer<Ledger> edit) {
    context
        .ledger()
        .edit(
            ledger -> {
              calls.requireAllowed(); // the hold can be lost during the wait for the lock
              edit.accept(ledger);
            });
  }

  private static String markOf(Event event) {
    return CopyMarks.of(event.stream(), event.sequence());
  }
}
