// Changes elements in place, since a node that is replaced or moved loses its selection, focus and scroll position.

/** @param {Node} node */
const keyOf = (node) => node instanceof HTMLElement ? node.dataset.key : undefined;

/**
 * @param {Node} a
 * @param {Node} b
 */
const isAlike = (a, b) => a.nodeName === b.nodeName && keyOf(a) === keyOf(b);

/** @param {Node} node */
const isElement = (node) => node instanceof HTMLElement || node instanceof SVGElement;

/**
 * patchText replaces only what differs. It inserts before it deletes, so that a selection of the old words covers the new.
 * @param {Text} node
 * @param {string} words
 */
function patchText(node, words) {
  const old = node.data;
  if (old === words) return;
  const most = Math.min(old.length, words.length) - 1;
  let head = 0;
  while (head < most && old[head] === words[head]) head++;
  let tail = 0;
  while (head + tail < most && old.at(-1 - tail) === words.at(-1 - tail)) tail++;
  const middle = words.slice(head, words.length - tail);
  node.insertData(head, middle);
  node.deleteData(head + middle.length, old.length - tail - head);
}

/**
 * @param {HTMLElement | SVGElement} node
 * @param {Element} model
 */
function patchAttributes(node, model) {
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === "style") node.style.cssText = value; // the page's policy forbids setting the attribute
    else node.setAttribute(name, value);
  }
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function patch(node, model) {
  if (node instanceof Text && model instanceof Text) return patchText(node, model.data);
  if (!isElement(node) || !isElement(model)) return;
  patchAttributes(node, model);
  node.onclick = model.onclick;
  patchChildren(node, [...model.childNodes]);
}

/**
 * arrange puts the nodes in order, by moving the others around the one that the reader is at.
 * @param {Element} parent
 * @param {Node[]} nodes
 */
function arrange(parent, nodes) {
  const selection = getSelection();
  const held = !selection || selection.isCollapsed ? document.activeElement : selection.anchorNode;
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(held)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * patchChildren makes parent's children equal to the models. Each model takes an equal child, or else a like one.
 * @param {Element} parent
 * @param {Node[]} models
 */
export function patchChildren(parent, models) {
  const spare = [...parent.childNodes];
  /** @param {(node: Node) => boolean} fits */
  const take = (fits) => {
    const i = spare.findIndex(fits);
    return i < 0 ? undefined : spare.splice(i, 1)[0];
  };
  const equal = models.map((model) => take((node) => node.isEqualNode(model)));
  const nodes = models.map((model, i) => equal[i] ?? take((node) => isAlike(node, model)) ?? model);
  for (const node of spare) node.remove();
  for (const [i, node] of nodes.entries()) {
    if (node !== models[i]) patch(node, models[i]);
  }
  arrange(parent, nodes);
}
