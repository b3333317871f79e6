package io.github.binlogd;

/** Is told when events may have left the stream unread. Without one, the consumer stops there. */
@FunctionalInterface
public interface GapHandler {
  /** Returning accepts the loss. Several instances can be told of the same gap. */
  void onGap(Gap gap) throws Exception;
}
