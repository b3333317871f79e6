package io.github.binlogd.internal.nats;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.TransientException;
import io.nats.client.Message;
import io.nats.client.Subscription;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Optional;

/**
 * Pulls from one consumer, one request at a time. Messages gather in the client while the caller is
 * busy, so no thread is needed to fetch ahead.
 */
public final class Puller implements AutoCloseable {
  private static final int NO_MESSAGES = 404;
  private static final int EXPIRED = 408;

  private final Link link;
  private final String subject;
  private final String inbox;
  private final Subscription subscription;
  private final boolean hasUtf8Subjects;

  private long pulls;
  private String replyTo = "";
  private int asked;
  private int received;
  private long bytesLeft;
  private String lastGiven = "";
  private String lastSubject = "";

  public Puller(JetStreamApi api, String consumer) {
    link = api.link();
    subject = api.subject("MSG.NEXT", consumer);
    inbox = link.connection().createInbox();
    subscription = link.call(() -> link.connection().subscribe(inbox + ".*"));
    subscription.setPendingLimits(0, 0); // none, since each request is bounded
    hasUtf8Subjects = link.connection().getOptions().supportUTF8Subjects();
  }

  /** Asks for one message, for which the server waits so long. */
  public void askForOne(Duration wait) {
    ask(1, Long.MAX_VALUE, Wire.object().put("expires", wait.toNanos()));
  }

  /** Asks for what is there, and has the server wait no longer than linger if that is nothing. */
  public void askForMany(int messages, long maxBytes, Duration linger) {
    ask(
        messages,
        maxBytes,
        Wire.object()
            .put("max_bytes", maxBytes)
            .put("no_wait", true)
            .put("expires", linger.toNanos()));
  }

  /** Tells whether the last request can still bring messages. */
  public boolean isOpen() {
    // No status follows a request that has used up its messages, or its bytes exactly.
    return received < asked && bytesLeft > 0;
  }

  /** Returns the request's next message, or nothing at its end or at the deadline. */
  public Optional<StoredMessage> next(Moment deadline) {
    while (isOpen()) {
      Message message = poll(deadline);
      if (message == null) {
        break;
      }
      if (message.isJetStream()) {
        received++;
        bytesLeft -= message.consumeByteCount();
        if (hasUtf8Subjects) { // the client then counts the subject's characters
          String text = message.getSubject();
          bytesLeft -= text.getBytes(StandardCharsets.UTF_8).length - text.length();
        }
        return Optional.of(StoredMessage.of(message, subjectOf(message)));
      }
      if (message.isStatusMessage() && replyTo.equals(message.getSubject())) {
        end(message);
      }
    }
    return Optional.empty();
  }

  @Override
  public void close() {
    try {
      subscription.unsubscribe();
    } catch (IllegalStateException alreadyGone) {
      // The connection was closed.
    }
  }

  private void ask(int messages, long maxBytes, ObjectNode request) {
    pulls++;
    replyTo = inbox + "." + pulls;
    link.publish(subject, replyTo, request.put("batch", messages).toString());
    asked = messages;
    received = 0;
    bytesLeft = maxBytes;
  }

  /** Events come in runs on one subject, which so share a string and its hash. */
  private String subjectOf(Message message) {
    String given = message.getSubject();
    if (!given.equals(lastGiven)) {
      lastGiven = given;
      lastSubject = hasUtf8Subjects ? given : StoredMessage.decode(given);
    }
    return lastSubject;
  }

  private Message poll(Moment deadline) {
    try {
      // To the client, zero means for ever.
      return subscription.nextMessage(deadline.remaining().plusNanos(1));
    } catch (IllegalStateException | InterruptedException e) {
      throw new TransientException("cannot receive from NATS: " + e, e);
    }
  }

  /** Any status will do once there are messages. */
  private void end(Message status) {
    asked = received;
    int code = status.getStatus().getCode();
    if (received == 0 && code != NO_MESSAGES && code != EXPIRED) {
      throw new TransientException(
          "NATS refused a pull: " + code + " " + status.getStatus().getMessage());
    }
  }
}
