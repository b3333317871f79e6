package io.github.binlogd.internal.route;

import io.github.binlogd.Notice;
import io.github.binlogd.Op;
import io.github.binlogd.TableHandler;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.NoticeReceiver;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.row.RowMapper;
import io.github.binlogd.internal.row.RowReader;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Map;

/** Calls a {@link TableHandler}. */
final class TableReceiver<T> implements NoticeReceiver {
  /** The operation that each of the interface's methods takes. */
  private static final Map<String, String> OPS =
      Map.of(
          "onInsert", Topic.op(Op.INSERT),
          "onUpdate", Topic.op(Op.UPDATE),
          "onDelete", Topic.op(Op.DELETE),
          "onRead", Topic.op(Op.READ),
          "onTruncate", Topic.op(Op.TRUNCATE),
          "onDdl", Topic.op(Op.DDL),
          "onNotice", Topic.NOTICE);

  private final TableHandler<T> handler;
  private final RowReader<T> reader;

  TableReceiver(TableHandler<T> handler, Type rowType, RowMapper mapper) {
    this.handler = handler;
    this.reader = mapper.reader(rowType);
  }

  static List<String> ops(HandlerMethods methods) {
    return OPS.keySet().stream().filter(methods::overrides).map(OPS::get).toList();
  }

  @Override
  public Grouping grouping() {
    return Grouping.SINGLE;
  }

  @Override
  public void receive(List<Event> events, Calls calls) throws CallFailure {
    calls.run(() -> call(events.get(0)));
  }

  @Override
  public void receive(Notice notice, String stream, Calls calls) throws CallFailure {
    calls.run(() -> handler.onNotice(notice));
  }

  private void call(Event event) throws Exception {
    if (event.topic().op().equals(Topic.NOTICE)) {
      handler.onNotice(event.notice());
      return;
    }
    switch (event.op()) {
      case INSERT -> handler.onInsert(event, event.after(reader));
      case UPDATE -> handler.onUpdate(event, event.before(reader), event.after(reader));
      case DELETE -> handler.onDelete(event, event.before(reader));
      case READ -> handler.onRead(event, event.after(reader));
      case TRUNCATE -> handler.onTruncate(event);
      case DDL -> handler.onDdl(event);
    }
  }
}
