package io.github.binlogd.internal.copy;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.DurableSettings;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.Link;
import io.github.binlogd.internal.nats.Wire;
import java.time.Duration;
import java.util.List;

/** Asks binlogd about one consumer's backfills. */
final class Backfills {
  /** This is also how long a request can hold up the instance. */
  private static final Duration TIMEOUT = Duration.ofSeconds(5);

  private final Link link;
  private final String subject;
  private final String consumer;

  /**
   * What binlogd answers.
   *
   * @param snapshot the backfill that is under way, or the empty text
   * @param last the latest backfill that is over
   * @param tables those that the request matches
   */
  record Reply(
      @JsonSetter(nulls = Nulls.AS_EMPTY) String snapshot,
      @JsonSetter(nulls = Nulls.AS_EMPTY) String last,
      boolean accepted,
      @JsonSetter(nulls = Nulls.AS_EMPTY) List<TableName> tables,
      @JsonSetter(nulls = Nulls.AS_EMPTY) String error) {}

  Backfills(Link link, DurableSettings settings) {
    this.link = link;
    this.subject = "binlogd." + settings.env() + ".request.backfill";
    this.consumer = settings.name();
  }

  List<TableName> list(TablePattern pattern) {
    ObjectNode request = Wire.object().put("list", true);
    request.putArray("tables").add(pattern.toString());
    return send(request).tables();
  }

  Reply progress() {
    return send(Wire.object());
  }

  /** Is not accepted if the consumer has had another backfill since the last one. */
  Reply start(List<TableName> tables, String last) {
    ObjectNode request = Wire.object().put("last", last);
    ArrayNode patterns = request.putArray("tables");
    tables.forEach(table -> patterns.add(TablePattern.exactly(table).toString()));
    return send(request);
  }

  private Reply send(ObjectNode request) {
    String answer;
    try {
      answer = link.request(subject, request.put("for", consumer).toString(), TIMEOUT);
    } catch (TransientException e) {
      throw new TransientException(
          "cannot ask binlogd for a backfill: "
              + e.getMessage()
              + "; it must be running, and both NATS users must be allowed that subject",
          e);
    }
    Reply reply =
        Wire.read(answer, Reply.class)
            .orElseThrow(
                () -> new TransientException("the answer on " + subject + " is not binlogd's"));
    if (!reply.error().isEmpty()) {
      throw new TransientException("binlogd refuses a backfill: " + reply.error());
    }
    return reply;
  }
}
