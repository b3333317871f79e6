package io.github.binlogd.internal.event;

import io.github.binlogd.Change;
import io.github.binlogd.Notice;
import io.github.binlogd.Op;
import io.github.binlogd.RowChange;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.row.Json;
import io.github.binlogd.internal.row.RowMapper;
import io.github.binlogd.internal.row.RowReader;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A message of the stream: a change, a notice or a backfill. Rows are read only when asked for. */
public final class Event implements Change {
  private final Envelope envelope;
  private final Body body;
  private final RowMapper mapper;

  private Event(Envelope envelope, Body body, RowMapper mapper) {
    this.envelope = envelope;
    this.body = body;
    this.mapper = mapper;
  }

  /**
   * Reads a message, or the object that stands for one.
   *
   * @throws UnreadableException if it is none of binlogd's
   * @throws DebeziumFormatException if the stream is in that format
   */
  public static Event parse(byte[] body, Envelope envelope, RowMapper mapper) {
    return new Event(envelope, Body.parse(body, envelope.topic()), mapper);
  }

  /** Returns what the subject and the headers tell of a message whose body cannot be read. */
  public static Event bare(Envelope envelope, RowMapper mapper) {
    return new Event(envelope, new Body(new byte[0]), mapper);
  }

  /** Returns the same event as if it had come from another place, to another consumer. */
  public Event placedAt(String stream, long sequence, RowMapper mapper) {
    return new Event(
        new Envelope(topic(), envelope.id(), envelope.clock(), stream, sequence), body, mapper);
  }

  public Envelope envelope() {
    return envelope;
  }

  public Topic topic() {
    return envelope.topic();
  }

  /** Returns the length of its JSON. */
  public int size() {
    return body.size;
  }

  /** Returns where the whole message is, if it did not fit in the stream. */
  public Optional<ObjectRef> object() {
    return Optional.ofNullable(body.object);
  }

  /** Names its transaction. From a source without GTIDs, the start of its id does. */
  public String transaction() {
    if (body.gtid != null) {
      return body.gtid;
    }
    return topic().op().equals(Topic.op(Op.READ)) ? "" : id().split("/", 2)[0];
  }

  public Optional<Json> keyJson() {
    return Optional.ofNullable(body.key);
  }

  public Optional<Json> beforeJson() {
    return Optional.ofNullable(body.before);
  }

  public Optional<Json> afterJson() {
    return Optional.ofNullable(body.after);
  }

  /** Reads whichever rows the operation has. */
  public <T> RowChange<T> rows(RowReader<T> reader) {
    return switch (op()) {
      case INSERT, READ -> new RowChange<>(this, null, after(reader));
      case UPDATE -> new RowChange<>(this, before(reader), after(reader));
      case DELETE -> new RowChange<>(this, before(reader), null);
      case TRUNCATE, DDL -> new RowChange<>(this, null, null);
    };
  }

  /** Returns a backfill's rows. */
  public List<Json> rows() {
    return body.rows;
  }

  /** Returns the columns of a backfill's key. */
  public List<String> keyColumns() {
    return body.keyColumns;
  }

  public Notice notice() {
    Map<String, Object> members = body.json.toMap();
    Map<String, Json> slices = body.json.members();
    return new Notice(
        id(),
        Body.text(members, "notice"),
        topic().table(),
        time(),
        Body.text(members, "reason"),
        Body.text(members, "action"),
        columns(slices.get("where")),
        columns(slices.get("set")),
        Body.text(members, "snapshot"),
        Body.text(members, "for"),
        texts(members.get("from")),
        texts(members.get("to")),
        Boolean.TRUE.equals(members.get("complete")),
        sequence());
  }

  private static List<String> texts(Object member) {
    return member instanceof List<?> elements
        ? elements.stream().map(String::valueOf).toList()
        : List.of();
  }

  private static Map<String, Object> columns(Json row) {
    return row == null ? Map.of() : row.toMap();
  }

  @Override
  public Map<String, Object> before() {
    return columns(body.before);
  }

  @Override
  public <T> T before(Class<T> type) {
    return before(mapper.<T>reader(type));
  }

  public <T> T before(RowReader<T> reader) {
    return reader.read(present(body.before, "old"), topic().table());
  }

  @Override
  public Map<String, Object> after() {
    return columns(body.after);
  }

  @Override
  public <T> T after(Class<T> type) {
    return after(mapper.<T>reader(type));
  }

  public <T> T after(RowReader<T> reader) {
    Json after = present(body.after, "new");
    return reader.read(
        body.before == null ? List.of(after) : List.of(after, body.before), topic().table());
  }

  private Json present(Json row, String which) {
    if (row == null) {
      throw new RowMappingException("the " + this + " has no " + which + " row");
    }
    return row;
  }

  @Override
  public String id() {
    return body.id == null ? envelope.id() : body.id;
  }

  @Override
  public Op op() {
    return topic()
        .knownOp()
        .orElseThrow(() -> new IllegalStateException("a " + topic().op() + " is no change"));
  }

  @Override
  public String db() {
    return topic().table().db();
  }

  @Override
  public String table() {
    return topic().table().table();
  }

  @Override
  public Optional<String> gtid() {
    return Optional.ofNullable(body.gtid);
  }

  @Override
  public Instant time() {
    return body.time;
  }

  @Override
  public Map<String, Object> key() {
    return columns(body.key);
  }

  @Override
  public List<String> changed() {
    return body.changed;
  }

  @Override
  public boolean partial() {
    return body.partial;
  }

  @Override
  public boolean commit() {
    return body.commit;
  }

  @Override
  public Optional<String> action() {
    return Optional.ofNullable(body.action);
  }

  @Override
  public Optional<String> sql() {
    return Optional.ofNullable(body.sql);
  }

  @Override
  public Optional<TableName> from() {
    return Optional.ofNullable(body.from);
  }

  @Override
  public String stream() {
    return envelope.stream();
  }

  @Override
  public long sequence() {
    return envelope.sequence();
  }

  @Override
  public int partition() {
    return topic().partition();
  }

  @Override
  public String mark() {
    return Marks.of(id(), time(), envelope.clock());
  }

  /** Leaves out the rows, which do not belong in a log. */
  @Override
  public String toString() {
    return topic().op() + " of " + topic().table() + " at sequence " + sequence();
  }
}
