package io.github.binlogd.internal.route;

import java.lang.reflect.Method;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Knows which methods of its interface a handler's class overrides. */
final class HandlerMethods {
  private final Set<String> overridden = new HashSet<>();

  /**
   * Looks at a class.
   *
   * @throws IllegalArgumentException if it has a method that is named like one of the interface's,
   *     but that would never be called
   */
  HandlerMethods(Class<?> kind, Class<?> handler) {
    for (Method method : kind.getMethods()) {
      if (!implementation(handler, method).getDeclaringClass().equals(kind)) {
        overridden.add(method.getName());
      }
      List<Method> namesakes = nearestNamesakes(handler, kind, method.getName());
      boolean fits =
          overrides(method.getName())
              && namesakes.stream().anyMatch(own -> hasShapeOf(method, own));
      if (!namesakes.isEmpty() && !fits) {
        throw new IllegalArgumentException(
            "%s.%s does not override %s.%s, and so would never be called; give it those parameters and @Override, or another name"
                .formatted(
                    handler.getName(),
                    signature(namesakes.get(0)),
                    kind.getSimpleName(),
                    signature(method)));
      }
    }
  }

  boolean overrides(String name) {
    return overridden.contains(name);
  }

  /** One with the row's own type is found by its bridge method. */
  private static Method implementation(Class<?> handler, Method method) {
    try {
      return handler.getMethod(method.getName(), method.getParameterTypes());
    } catch (NoSuchMethodException e) {
      throw new IllegalArgumentException(
          handler.getName() + " is no " + method.getDeclaringClass().getSimpleName(), e);
    }
  }

  /**
   * Returns the methods of a name in the nearest type that declares any, short of the interface.
   */
  private static List<Method> nearestNamesakes(Class<?> handler, Class<?> kind, String name) {
    Deque<Class<?>> types = new ArrayDeque<>();
    for (Class<?> type = handler; type != null; type = type.getSuperclass()) {
      types.add(type);
    }
    while (!types.isEmpty()) {
      Class<?> type = types.removeFirst();
      List<Method> namesakes =
          Stream.of(type.getDeclaredMethods())
              .filter(method -> method.getName().equals(name) && !method.isSynthetic())
              .toList();
      if (!namesakes.isEmpty()) {
        return namesakes;
      }
      Stream.of(type.getInterfaces()).filter(parent -> !parent.equals(kind)).forEach(types::add);
    }
    return List.of();
  }

  private static boolean hasShapeOf(Method method, Method own) {
    Class<?>[] wanted = method.getParameterTypes();
    Class<?>[] given = own.getParameterTypes();
    return wanted.length == given.length
        && IntStream.range(0, wanted.length).allMatch(i -> wanted[i].isAssignableFrom(given[i]));
  }

  private static String signature(Method method) {
    return Stream.of(method.getGenericParameterTypes())
        .map(type -> type.getTypeName().replaceAll("\\w+[.$]", ""))
        .collect(Collectors.joining(", ", method.getName() + "(", ")"));
  }
}
