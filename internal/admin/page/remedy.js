// An error's text, with each command that it names set out below its sentence.

import { hasToken } from "./api.js";
import { el, keyed, quiet, text } from "./dom.js";

/** @import { Command, Status } from "openapi" */
/** @import { Child } from "./dom.js" */

const noteSeconds = 3;

/** @type {{line: string, outcome: string, at: number} | undefined} */
let copied; // the last line that was copied, what came of that, and when

/** @param {string} word */
export const shellWord = (word) => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/**
 * copy selects the code too. Over plain HTTP there is no navigator.clipboard, and a selection is what can be copied.
 * @param {Element} code
 */
async function copy(code) {
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    return true;
  } catch {
    return document.execCommand("copy");
  }
}

/** @param {string} line */
const copyLabel = (line) => copied?.line === line && Date.now() - copied.at < noteSeconds * 1000 ? copied.outcome : "Copy";

/**
 * @param {string} line
 * @param {boolean} isFirst
 */
export function copyButton(line, isFirst) {
  /** @param {Event} event */
  const onclick = async ({ currentTarget: button }) => {
    if (!(button instanceof Element)) return;
    const code = button.parentNode?.querySelector("code");
    const done = code && await copy(code);
    copied = { line, outcome: done ? "Copied" : "Copy it by hand", at: Date.now() };
    button.textContent = copied.outcome;
  };
  return el("button", { className: isFirst ? "primary" : "", onclick }, copyLabel(line));
}

/**
 * commandLine marks the placeholders, and keeps a line from breaking after a flag's dashes.
 * @param {string} line
 * @param {string[]} [placeholders]
 */
export function commandLine(line, placeholders = []) {
  /** @param {string} word */
  const mark = (word) => placeholders.includes(word) ? el("var", {}, word) : word.startsWith("--") ? el("span", { className: "flag" }, word) : word;
  return el("code", {}, ...line.split(/( )/).map(mark));
}

/**
 * pattern shows a command that the reader must complete, and so offers no copy of it.
 * @param {string} line
 * @param {string[]} placeholders
 */
const pattern = (line, placeholders) =>
  el("div", { className: "command pattern" }, commandLine(line, placeholders), quiet("Fill in what is underlined before you run it."));

/**
 * @param {Command} command
 * @param {Status} status
 * @param {boolean} isFirst
 */
function box(command, { remedy, node }, isFirst) {
  const admin = remedy?.local_admin ?? new URL(".", location.origin + location.pathname).href.replace(/\/$/, "");
  const line = command.sql ? command.line : `${command.line} --admin ${shellWord(admin)}`;
  if (command.placeholders) return keyed(line, pattern(line, command.placeholders));
  /** @type {Child} */
  let note = "";
  if (command.sql) note = quiet("Run this SQL on the source.");
  else if (remedy?.local_admin) note = quiet("Run it on the host of ", text(node), ". Orders from elsewhere need admin.token.");
  else if (hasToken()) note = quiet("It asks for the token.");
  return keyed(line, el("div", { className: "command" }, commandLine(line), copyButton(line, isFirst), note));
}

/** @param {string} words */
export const withCode = (words) => words.split(/`(binlogd [^`]*)`/).map((part, i) => i % 2 ? el("code", {}, part) : part);

/**
 * explain returns the paragraphs and commands of status.error.
 * @param {Status} status
 */
export function explain(status) {
  const commands = status.remedy?.commands ?? [];
  const first = commands.find((c) => !c.placeholders);
  /** @type {HTMLElement[]} */
  const parts = [];
  let rest = status.error;
  for (let left = commands; left.length && rest;) {
    const after = rest.indexOf(left[0].mention) + left[0].mention.length;
    const stop = rest.slice(after).search(/\.\s|$/);
    const passage = rest.slice(0, after + stop + 1);
    const named = left.filter((c, i) => i === 0 || passage.includes(c.mention));
    // A lone command that ends its sentence need not be read twice.
    const lead = named.length === 1 && stop === 0 ? rest.slice(0, after - left[0].mention.length).replace(/:?\s*$/, ":") : passage;
    parts.push(el("p", {}, el("bdi", {}, ...withCode(lead))), ...named.map((c) => box(c, status, c === first)));
    left = left.filter((c) => !named.includes(c));
    rest = rest.slice(passage.length).trim();
  }
  return rest ? [...parts, el("p", {}, el("bdi", {}, ...withCode(rest)))] : parts;
}
