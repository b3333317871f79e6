package io.github.binlogd.internal.event;

/** Locates a whole message in a JetStream object store. */
public record ObjectRef(String bucket, String name) {}
