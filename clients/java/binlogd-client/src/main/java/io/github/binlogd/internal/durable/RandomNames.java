package io.github.binlogd.internal.durable;

import java.security.SecureRandom;
import java.util.HexFormat;

/** Makes texts that no other instance comes up with, and that can be part of a consumer's name. */
public final class RandomNames {
  private static final SecureRandom RANDOM = new SecureRandom();

  private RandomNames() {}

  public static String next() {
    return HexFormat.of().toHexDigits(RANDOM.nextLong());
  }
}
