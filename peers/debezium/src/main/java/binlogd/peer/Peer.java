package binlogd.peer;

import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import io.nats.client.Connection;
import io.nats.client.JetStream;
import io.nats.client.Nats;
import io.nats.client.Options;
import io.nats.client.api.PublishAck;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;

/**
 * Runs one Debezium engine after another in the same JVM, so that later ones are warm. An engine runs while the
 * file "N.properties" exists in the directory given, with N counting from 1.
 */
public final class Peer {
    private static final long POLL_MILLIS = 20;

    private Peer() {}

    public static void main(String[] args) throws Exception {
        for (int n = 1; ; n++) {
            Path file = Path.of(args[0], n + ".properties");
            while (!Files.exists(file)) {
                Thread.sleep(POLL_MILLIS);
            }
            run(file);
            System.out.println("engine " + n + " has stopped");
        }
    }

    private static void run(Path file) throws Exception {
        Properties settings = new Properties();
        try (Reader in = Files.newBufferedReader(file)) {
            settings.load(in);
        }
        // The default queue of outgoing messages is shorter than a batch.
        Options options = Options.builder().server(settings.getProperty("peer.nats")).maxMessagesInOutgoingQueue(0).build();
        try (Connection nats = Nats.connect(options)) {
            JetStream stream = nats.jetStream();
            try (DebeziumEngine<ChangeEvent<byte[], byte[]>> engine = DebeziumEngine.create(JsonByteArray.class)
                    .using(settings)
                    .using((boolean success, String message, Throwable error) -> exitUnless(success, message, error))
                    .notifying((records, committer) -> publish(stream, records, committer))
                    .build()) {
                new Thread(engine).start();
                while (Files.exists(file)) {
                    Thread.sleep(POLL_MILLIS);
                }
            }
        }
    }

    /** Sends a whole batch, and then awaits its acknowledgements. */
    private static void publish(JetStream stream, List<ChangeEvent<byte[], byte[]>> records,
            DebeziumEngine.RecordCommitter<ChangeEvent<byte[], byte[]>> committer) throws InterruptedException {
        List<CompletableFuture<PublishAck>> acks = new ArrayList<>(records.size());
        for (ChangeEvent<byte[], byte[]> record : records) {
            if (record.value() != null) {
                acks.add(stream.publishAsync(record.destination() + ".change", record.value()));
            }
        }
        acks.forEach(CompletableFuture::join);
        for (ChangeEvent<byte[], byte[]> record : records) {
            committer.markProcessed(record);
        }
        committer.markBatchFinished();
    }

    private static void exitUnless(boolean success, String message, Throwable error) {
        if (!success) {
            System.err.println(message);
            if (error != null) {
                error.printStackTrace();
            }
            Runtime.getRuntime().halt(1);
        }
    }
}
