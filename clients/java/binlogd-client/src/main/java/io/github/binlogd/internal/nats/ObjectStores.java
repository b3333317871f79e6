package io.github.binlogd.internal.nats;

import io.github.binlogd.internal.flow.TransientException;
import io.nats.client.JetStreamApiException;
import io.nats.client.JetStreamOptions;
import io.nats.client.ObjectStore;
import io.nats.client.ObjectStoreOptions;
import io.nats.client.api.ObjectInfo;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.Optional;

/** Reads the events that were too large for a message. */
public final class ObjectStores {
  private final Link link;
  private final ObjectStoreOptions options;

  public ObjectStores(Link link, Optional<String> domain) {
    this.link = link;
    JetStreamOptions.Builder jetStream =
        JetStreamOptions.builder().requestTimeout(Duration.ofSeconds(10));
    domain.ifPresent(jetStream::domain);
    options = ObjectStoreOptions.builder().jetStreamOptions(jetStream.build()).build();
  }

  /** Returns nothing if the object or its bucket is not there. */
  public Optional<byte[]> fetch(String bucket, String name) {
    try {
      ObjectStore store = link.connection().objectStore(bucket, options);
      ObjectInfo info = store.getInfo(name);
      if (info == null) {
        return Optional.empty();
      }
      var body = new ByteArrayOutputStream(Math.toIntExact(info.getSize()));
      store.get(name, body);
      return Optional.of(body.toByteArray());
    } catch (JetStreamApiException e) {
      if (e.getApiErrorCode() == ApiException.STREAM_NOT_FOUND
          || e.getApiErrorCode() == ApiException.MESSAGE_NOT_FOUND) {
        return Optional.empty();
      }
      throw failure(bucket, e);
    } catch (IOException | InterruptedException | NoSuchAlgorithmException | RuntimeException e) {
      throw failure(bucket, e);
    }
  }

  private static TransientException failure(String bucket, Exception cause) {
    return new TransientException(
        "cannot read a large event from the object store " + bucket + ": " + cause, cause);
  }
}
