package io.github.binlogd.spring;

import java.util.List;
import java.util.Map;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;

/**
 * Makes {@code binlogd.enabled} default to false in Spring's test contexts. A test with the
 * application's settings would otherwise join its durable, and take changes away from it.
 */
final class OfflineInTests implements ContextCustomizerFactory {
  @Override
  public ContextCustomizer createContextCustomizer(
      Class<?> testClass, List<ContextConfigurationAttributes> attributes) {
    return new Customizer();
  }

  /** Is a record because contexts are shared only among tests with equal customizers. */
  private record Customizer() implements ContextCustomizer {
    @Override
    public void customizeContext(
        ConfigurableApplicationContext context, MergedContextConfiguration configuration) {
      var defaults = new MapPropertySource("binlogdTests", Map.of("binlogd.enabled", "false"));
      context.getEnvironment().getPropertySources().addLast(defaults);
    }
  }
}
