package io.github.binlogd.driver;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.BatchHandler;
import io.github.binlogd.Change;
import io.github.binlogd.CopyHandler;
import io.github.binlogd.Handler;
import io.github.binlogd.Notice;
import io.github.binlogd.Op;
import io.github.binlogd.RowChange;
import io.github.binlogd.Subscription;
import io.github.binlogd.TableHandler;
import io.github.binlogd.TableName;
import io.github.binlogd.TransactionHandler;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Makes the handler for one subscription. Each of its methods calls the test. */
final class Handlers {
  private final Calls calls;
  private final Config.Wanted wanted;

  Handlers(Calls calls, Config.Wanted wanted) {
    this.calls = calls;
    this.wanted = wanted;
  }

  Subscription subscription() {
    Handler handler =
        switch (wanted.kind()) {
          case "inserts" -> new Inserts();
          case "table" -> new EveryOperation();
          case "notices" -> new WithNotices();
          case "batch" -> new Batches();
          case "transaction" -> new Transactions();
          case "copy" -> new Copy();
          case "cascading copy" -> new CascadingCopy();
          case "values" -> new Values(calls);
          default -> throw new IllegalArgumentException("no subscription is " + wanted.kind());
        };
    return Subscription.of(handler, wanted.patterns().toArray(String[]::new));
  }

  private void call(Op op, Change change, Row before, Row after) throws IOException {
    call(List.of(Calls.describe(op, change, before, after)));
  }

  private void call(List<ObjectNode> changes) throws IOException {
    calls.make(Calls.of(wanted.kind(), changes));
  }

  private class Inserts implements TableHandler<Row> {
    @Override
    public void onInsert(Change change, Row row) throws IOException {
      call(Op.INSERT, change, null, row);
    }
  }

  private class EveryOperation extends Inserts {
    @Override
    public void onUpdate(Change change, Row before, Row after) throws IOException {
      call(Op.UPDATE, change, before, after);
    }

    @Override
    public void onDelete(Change change, Row row) throws IOException {
      call(Op.DELETE, change, row, null);
    }

    @Override
    public void onRead(Change change, Row row) throws IOException {
      call(Op.READ, change, null, row);
    }

    @Override
    public void onTruncate(Change change) throws IOException {
      call(Op.TRUNCATE, change, null, null);
    }

    @Override
    public void onDdl(Change change) throws IOException {
      call(Op.DDL, change, null, null);
    }
  }

  private final class WithNotices extends EveryOperation {
    @Override
    public void onNotice(Notice notice) throws IOException {
      String text =
          Stream.of(
                  notice.kind(),
                  notice.reason(),
                  notice.action(),
                  notice.where().isEmpty() ? "" : notice.where().toString(),
                  notice.set().isEmpty() ? "" : notice.set().toString(),
                  notice.complete() ? "complete" : "")
              .filter(part -> !part.isEmpty())
              .collect(Collectors.joining(" "));
      calls.make(Calls.of("notice", notice.table()).put("text", text));
    }
  }

  private final class Batches implements BatchHandler<Row> {
    @Override
    public void onBatch(List<RowChange<Row>> changes) throws IOException {
      call(
          changes.stream()
              .map(c -> Calls.describe(c.change().op(), c.change(), c.before(), c.after()))
              .toList());
    }

    @Override
    public int maxChanges() {
      return wanted.maxChanges() > 0 ? wanted.maxChanges() : BatchHandler.super.maxChanges();
    }

    @Override
    public Duration maxWait() {
      return Duration.ofMillis(wanted.maxWaitMillis());
    }
  }

  private final class Transactions implements TransactionHandler {
    @Override
    public void onTransaction(List<Change> changes) throws IOException {
      call(changes.stream().map(Transactions::withRows).toList());
    }

    private static ObjectNode withRows(Change change) {
      Row before = change.before().isEmpty() ? null : change.before(Row.class);
      Row after = change.after().isEmpty() ? null : change.after(Row.class);
      return Calls.describe(change.op(), change, before, after);
    }

    @Override
    public long maxBytes() {
      return wanted.maxBytes() > 0 ? wanted.maxBytes() : TransactionHandler.super.maxBytes();
    }
  }

  private class Copy implements CopyHandler<Map<String, Object>> {
    @Override
    public void upsert(TableName table, List<Map<String, Object>> rows, String mark)
        throws IOException {
      calls.make(Calls.of("upsert", table).putPOJO("rows", rows).put("mark", mark));
    }

    @Override
    public void delete(TableName table, List<Map<String, Object>> keys) throws IOException {
      calls.make(Calls.of("delete", table).putPOJO("rows", keys));
    }

    @Override
    public void sweep(TableName table, String mark) throws IOException {
      calls.make(Calls.of("sweep", table).put("mark", mark));
    }

    @Override
    public void onReady() {
      calls.tell(Calls.of("ready"));
    }

    @Override
    public int maxChanges() {
      return wanted.maxChanges() > 0 ? wanted.maxChanges() : CopyHandler.super.maxChanges();
    }
  }

  private final class CascadingCopy extends Copy {
    @Override
    public void cascade(TableName table, Map<String, Object> where, Map<String, Object> set)
        throws IOException {
      calls.make(Calls.of("cascade", table).putPOJO("where", where).putPOJO("set", set));
    }
  }
}
