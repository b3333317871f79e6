package io.github.binlogd.internal.nats;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.internal.flow.Durations;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.TransientException;
import java.time.Duration;
import java.util.Optional;

/** The calls about one stream and its consumers. */
public final class JetStreamApi {
  private static final Duration TIMEOUT = Duration.ofSeconds(5);

  private final Link link;
  private final String prefix;
  private final String stream;
  private volatile Optional<Moment> deadline = Optional.empty();

  public JetStreamApi(Link link, Optional<String> domain, String stream) {
    this(link, domain.map(name -> "$JS." + name + ".API").orElse("$JS.API"), stream);
  }

  private JetStreamApi(Link link, String prefix, String stream) {
    this.link = link;
    this.prefix = prefix;
    this.stream = stream;
  }

  /** Returns an API whose calls share a deadline of their own. Past that, it sends nothing. */
  public JetStreamApi within(Duration time) {
    var bounded = new JetStreamApi(link, prefix, stream);
    bounded.finishWithin(time);
    return bounded;
  }

  /** Gives all further calls one deadline. */
  public void finishWithin(Duration time) {
    deadline = Optional.of(Moment.after(time));
  }

  public Link link() {
    return link;
  }

  public StreamInfo streamInfo() {
    return streamInfo("");
  }

  private StreamInfo streamInfo(String request) {
    String purpose = "look up the stream " + stream + ", which binlogd creates";
    return call(purpose, prefix + ".STREAM.INFO." + stream, request, StreamInfo.class);
  }

  /** Returns the stream's state with the sequences that are missing from its middle. */
  public StreamInfo.State stateWithDeleted() {
    return streamInfo(Wire.object().put("deleted_details", true).toString()).state();
  }

  public boolean hasMessagesOn(String filter) {
    return !streamInfo(Wire.object().put("subjects_filter", filter).toString())
        .state()
        .subjects()
        .isEmpty();
  }

  public ConsumerInfo consumerInfo(String name) {
    return call("look up the consumer " + name, subject("INFO", name), "", ConsumerInfo.class);
  }

  /** Fails with {@link ApiException#CONSUMER_EXISTS} if there is one with other settings. */
  public ConsumerInfo create(ConsumerConfig config) {
    return store("create", config);
  }

  /** Returns nothing, since NATS 2.10 can answer with the settings from before the update. */
  public void update(ConsumerConfig config) {
    store("update", config);
  }

  public void delete(String name) {
    call("delete the consumer " + name, subject("DELETE", name), "", JsonNode.class);
  }

  /** Asks for a consumer to be deleted, if the connection is up, and awaits no answer. */
  public void deleteUnconfirmed(String name) {
    try {
      link.publish(subject("DELETE", name), link.connection().createInbox(), "");
    } catch (TransientException e) {
      // It is left to expire.
    }
  }

  /** Makes a message the next one that a consumer delivers, and returns the consumer after that. */
  public ConsumerInfo reset(String name, long sequence) {
    String request = Wire.object().put("seq", sequence).toString();
    return call(
        "move the consumer " + name + " to " + sequence,
        subject("RESET", name),
        request,
        ConsumerInfo.class);
  }

  /** Replies to a delivery, and waits for the server to confirm that. */
  public void reply(String replyTo, String word) {
    link.request(replyTo, word, timeout());
  }

  /** Returns the subject of a call about one consumer. */
  public String subject(String call, String consumer) {
    return prefix + ".CONSUMER." + call + "." + stream + "." + consumer;
  }

  private ConsumerInfo store(String action, ConsumerConfig config) {
    ObjectNode request = Wire.object().put("stream_name", stream).put("action", action);
    request.set("config", config.json());
    String purpose = action + " the consumer " + config.name();
    return call(purpose, subject("CREATE", config.name()), request.toString(), ConsumerInfo.class);
  }

  private <T> T call(String purpose, String subject, String request, Class<T> type) {
    String answer = link.request(subject, request, timeout());
    Optional<Refusal> refusal = Wire.read(answer, Answer.class).map(Answer::error);
    if (refusal.isPresent()) {
      throw new ApiException(
          "cannot " + purpose + ": " + refusal.get().description(), refusal.get().errCode());
    }
    return Wire.read(answer, type)
        .orElseThrow(
            () -> new TransientException("cannot " + purpose + ": the answer is not JetStream's"));
  }

  private Duration timeout() {
    return deadline.map(end -> Durations.min(end.remaining(), TIMEOUT)).orElse(TIMEOUT);
  }

  record Answer(Refusal error) {}

  record Refusal(int errCode, String description) {}
}
