package io.github.binlogd.driver;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.Change;
import io.github.binlogd.TableHandler;
import java.io.IOException;
import java.lang.reflect.RecordComponent;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.Year;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/** Reads a column of every type, and tells the test how Java prints each value. */
final class Values implements TableHandler<Values.Columns> {
  enum State {
    NEW,
    IN_PROGRESS
  }

  enum Colour {
    RED,
    GREEN,
    BLUE
  }

  record Details(long skuNumber, BigDecimal weight, List<String> tags) {}

  @SuppressWarnings("ArrayRecordComponent") // nothing compares it
  record Shape(int srid, byte[] wkb) {
    @Override
    public String toString() {
      return srid + " " + HexFormat.of().formatHex(wkb);
    }
  }

  @SuppressWarnings("ArrayRecordComponent") // nothing compares it
  record Columns(
      long id,
      boolean flag,
      byte tiny,
      short tinyUnsigned,
      short small,
      int medium,
      int plainInt,
      long intUnsigned,
      long big,
      BigInteger bigUnsigned,
      boolean oneBit,
      BigInteger allBits,
      BigDecimal price,
      BigDecimal widest,
      float singleFloat,
      double doubleFloat,
      Year born,
      LocalDate onDay,
      String zeroDay,
      LocalTime timeOfDay,
      Duration span,
      LocalDateTime placed,
      Instant placedInstant,
      Instant stamp,
      OffsetDateTime stampOffset,
      String fixedText,
      String latin,
      String gbk,
      String story,
      UUID textUuid,
      byte[] fixedBytes,
      byte[] someBytes,
      byte[] picture,
      UUID binaryUuid,
      State state,
      String label,
      EnumSet<Colour> colours,
      List<String> noLabels,
      Details details,
      JsonNode document,
      Shape place,
      Long nullNumber,
      Optional<Instant> nullTime) {}

  private final Calls calls;

  Values(Calls calls) {
    this.calls = calls;
  }

  @Override
  public void onInsert(Change change, Columns row)
      throws IOException, ReflectiveOperationException {
    call("insert", row);
  }

  @Override
  public void onRead(Change change, Columns row) throws IOException, ReflectiveOperationException {
    call("read", row);
  }

  private void call(String op, Columns row) throws IOException, ReflectiveOperationException {
    ObjectNode call = Calls.of("values").put("text", op);
    ObjectNode texts = call.putArray("rows").addObject();
    for (RecordComponent component : Columns.class.getRecordComponents()) {
      Object value = component.getAccessor().invoke(row);
      texts.put(
          component.getName(),
          value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value));
    }
    calls.make(call);
  }
}
