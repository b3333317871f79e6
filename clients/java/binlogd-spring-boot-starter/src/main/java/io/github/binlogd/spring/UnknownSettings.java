package io.github.binlogd.spring;

import io.github.binlogd.BinlogException;
import java.util.stream.Collectors;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.UnboundConfigurationPropertiesException;
import org.springframework.boot.context.properties.bind.handler.NoUnboundElementsBindHandler;
import org.springframework.core.env.Environment;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/**
 * Refuses misspelt settings. Boot's own check would print their values, which may be secrets, and
 * would pass over system properties.
 */
final class UnknownSettings {
  private UnknownSettings() {}

  static void refuse(Environment environment) {
    // The daemon's variables, and those that Kubernetes makes for its Service, share the prefix.
    var handler =
        new NoUnboundElementsBindHandler(
            BindHandler.DEFAULT,
            source -> !(source.getUnderlyingSource() instanceof SystemEnvironmentPropertySource));
    try {
      Binder.get(environment)
          .bind(BinlogdProperties.PREFIX, Bindable.of(BinlogdProperties.class), handler);
    } catch (BindException e) {
      if (!(e.getCause() instanceof UnboundConfigurationPropertiesException unbound)) {
        throw e;
      }
      String names =
          unbound.getUnboundProperties().stream()
              .map(property -> property.getName() + " (" + property.getOrigin() + ")")
              .collect(Collectors.joining(", "));
      throw new BinlogException("binlogd has no such setting; correct or remove " + names);
    }
  }
}
