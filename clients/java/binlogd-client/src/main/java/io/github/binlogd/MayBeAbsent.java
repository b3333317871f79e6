package io.github.binlogd;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Lets a row lack the column of this property, or on a type, that of any property. It is for a
 * column that older events do not have, and for partial row images.
 *
 * <p>The property is then null or empty, as for NULL; a bean's keeps its initial value. {@link
 * Change#after()} tells the two apart. A primitive cannot be absent.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.FIELD, ElementType.METHOD, ElementType.PARAMETER})
public @interface MayBeAbsent {}
