// An error that belongs to one field of a form. The element ID-error holds that of the field ID, and describes it.

import { $, fill } from "./dom.js";

/** @import { Id } from "./dom.js" */

/** @param {Element} field */
const errorId = (field) => /** @type {Id} */ (`${field.id}-error`);

/**
 * @param {HTMLElement} field
 * @param {string} message
 */
export function showFieldError(field, message) {
  fill(errorId(field), message);
  field.ariaInvalid = "true";
  field.focus();
}

/** @param {Id} form */
export function clearFieldErrors(form) {
  for (const field of $(form).querySelectorAll("[aria-invalid]")) {
    fill(errorId(field));
    field.ariaInvalid = null;
  }
}
