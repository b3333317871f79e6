package io.github.binlogd;

import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.type.TypeFactory;
import java.lang.reflect.Type;
import java.util.List;
import java.util.stream.Stream;

/** Finds the row type that a handler's class has declared. */
final class RowTypes {
  private RowTypes() {}

  static Type of(Class<?> handler) {
    List<Class<?>> kinds =
        Stream.of(Handler.class.getPermittedSubclasses())
            .filter(kind -> kind.isAssignableFrom(handler))
            .toList();
    if (kinds.size() != 1) {
      throw new IllegalArgumentException(
          handler.getName()
              + " must implement exactly one of TableHandler, BatchHandler, TransactionHandler and"
              + " CopyHandler");
    }
    Class<?> kind = kinds.get(0);
    if (kind == TransactionHandler.class) {
      return Void.class;
    }
    JavaType[] arguments =
        TypeFactory.defaultInstance().constructType(handler).findTypeParameters(kind);
    if (arguments.length == 0 || arguments[0].isJavaLangObject()) {
      throw new IllegalArgumentException(
          "%s does not tell the type of its rows; write a class that implements %s<YourRow>"
              .formatted(handler.getName(), kind.getSimpleName()));
    }
    return arguments[0];
  }
}
