package io.github.binlogd.internal.row;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonIncludeProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.PropertyName;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.cfg.MapperConfig;
import com.fasterxml.jackson.databind.introspect.Annotated;
import com.fasterxml.jackson.databind.introspect.AnnotatedClass;
import com.fasterxml.jackson.databind.introspect.AnnotatedMember;
import com.fasterxml.jackson.databind.introspect.AnnotatedMethod;
import com.fasterxml.jackson.databind.introspect.AnnotatedParameter;
import com.fasterxml.jackson.databind.introspect.JacksonAnnotationIntrospector;
import com.fasterxml.jackson.databind.introspect.VisibilityChecker;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** Reads Jackson's annotations on types that may also serve the application's own JSON. */
final class Annotations extends JacksonAnnotationIntrospector {
  /** On a getter it only hides the property from output. Honouring it would leave a null. */
  @Override
  public boolean hasIgnoreMarker(AnnotatedMember member) {
    boolean isGetter = member instanceof AnnotatedMethod method && method.getParameterCount() == 0;
    return super.hasIgnoreMarker(member) && (!isGetter || isOfIgnoredComponent(member));
  }

  /** An annotation on a record's component is copied to its field. One on its accessor is not. */
  private static boolean isOfIgnoredComponent(AnnotatedMember accessor) {
    Class<?> type = accessor.getDeclaringClass();
    return type.isRecord()
        && Stream.of(type.getDeclaredFields())
            .filter(field -> field.getName().equals(accessor.getName()))
            .anyMatch(field -> field.isAnnotationPresent(JsonIgnore.class));
  }

  // These three choose what a type shows to the application's clients, not what is a column.

  @Override
  public JsonIgnoreProperties.Value findPropertyIgnoralByName(
      MapperConfig<?> config, Annotated type) {
    return JsonIgnoreProperties.Value.empty();
  }

  @Override
  public JsonIncludeProperties.Value findPropertyInclusionByName(
      MapperConfig<?> config, Annotated type) {
    return JsonIncludeProperties.Value.all();
  }

  @Override
  public VisibilityChecker<?> findAutoDetectVisibility(
      AnnotatedClass type, VisibilityChecker<?> checker) {
    return checker;
  }

  /** A property that clients may only read is still a column. */
  @Override
  public JsonProperty.Access findPropertyAccess(Annotated member) {
    return null;
  }

  /** Lets the members of a JSON document be in snake_case, as columns may. */
  @Override
  public List<PropertyName> findPropertyAliases(Annotated member) {
    List<PropertyName> aliases =
        new ArrayList<>(Objects.requireNonNullElse(super.findPropertyAliases(member), List.of()));
    aliases.add(
        PropertyName.construct(
            new PropertyNamingStrategies.SnakeCaseStrategy().translate(name(member))));
    return aliases;
  }

  private static String name(Annotated member) {
    if (member instanceof AnnotatedParameter parameter
        && parameter.getDeclaringClass().isRecord()) {
      RecordComponent[] components = parameter.getDeclaringClass().getRecordComponents();
      if (parameter.getOwner().getParameterCount() == components.length) {
        return components[parameter.getIndex()].getName();
      }
    }
    return member instanceof AnnotatedMethod
        ? member.getName().replaceFirst("^set", "")
        : member.getName();
  }
}
