package binlogd.peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.connect.runtime.WorkerConfig;
import org.apache.kafka.connect.storage.MemoryOffsetBackingStore;

/** Starts an engine at the offset in the setting "peer.offset", or at none if that is empty. */
public final class GivenOffset extends MemoryOffsetBackingStore {
    private String offset = "";

    @Override
    public void configure(WorkerConfig config) {
        offset = String.valueOf(config.originals().getOrDefault("peer.offset", ""));
    }

    @Override
    public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> keys) {
        Map<ByteBuffer, ByteBuffer> found = new HashMap<>();
        for (ByteBuffer key : keys) {
            found.put(key, offset.isEmpty() ? null : ByteBuffer.wrap(offset.getBytes(StandardCharsets.UTF_8)));
        }
        return CompletableFuture.completedFuture(found);
    }

    @Override
    public Set<Map<String, Object>> connectorPartitions(String connector) {
        return Set.of();
    }
}
