package io.github.binlogd.internal.row;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonMappingException;

/** Says why a value does not fit its type. Unlike Jackson's messages, it does not quote it. */
final class Misfit extends JsonMappingException {
  Misfit(JsonParser parser, String reason) {
    super(parser, reason);
  }
}
