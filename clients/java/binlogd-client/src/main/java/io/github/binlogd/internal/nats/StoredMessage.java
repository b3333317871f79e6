package io.github.binlogd.internal.nats;

import io.github.binlogd.internal.event.Envelope;
import io.nats.client.Message;
import java.nio.charset.StandardCharsets;
import java.time.Instant;

/**
 * A message of the stream, as a consumer has delivered it.
 *
 * @param id the header Binlogd-Id, or the empty text
 * @param clock the header Binlogd-Clock, or the empty text
 * @param pending how many more its consumer had at the time
 * @param delivery counts that consumer's deliveries, from 1 after each reset
 */
@SuppressWarnings("ArrayRecordComponent") // the body is too large to copy, and is never compared
public record StoredMessage(
    String subject,
    String id,
    String clock,
    byte[] body,
    long sequence,
    Instant stored,
    long pending,
    long delivery,
    String replyTo) {
  static StoredMessage of(Message message, String subject) {
    AckSubject ack = AckSubject.parse(message.getReplyTo());
    return new StoredMessage(
        subject,
        header(message, Envelope.ID_HEADER),
        header(message, Envelope.CLOCK_HEADER),
        message.getData(),
        ack.sequence(),
        ack.stored(),
        ack.pending(),
        ack.delivery(),
        message.getReplyTo());
  }

  /**
   * Mends a subject of which the client has made a character of each byte, as it does by default.
   */
  static String decode(String subject) {
    byte[] bytes = new byte[subject.length()];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) subject.charAt(i);
    }
    return new String(bytes, StandardCharsets.UTF_8);
  }

  private static String header(Message message, String name) {
    String value = message.hasHeaders() ? message.getHeaders().getFirst(name) : null;
    return value == null ? "" : value;
  }
}
