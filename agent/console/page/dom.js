// DOM construction. Children are appended as nodes or as text, so no string is ever parsed as HTML.

/** @typedef {Node | string | null | undefined | false} ElementChild Falsy children are skipped. */
/** @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} ElementAttributes */

/**
 * Sets `attributes` on `element`, appends `children` and returns `element`.
 * @template {Element} E
 * @param {E} element
 * @param {ElementAttributes} attributes A function value is added as a listener for the event that its key names.
 * @param {ElementChild[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * Creates an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {ElementAttributes | string} attributes A string is shorthand for the `class` attribute.
 * @param {ElementChild[]} children
 */
export function createElement(tag, attributes, ...children) {
  const normalizedAttributes = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  return populateElement(document.createElement(tag), normalizedAttributes, children);
}

/**
 * Creates an SVG element.
 * @type {(tag: keyof SVGElementTagNameMap, attributes: ElementAttributes, ...children: ElementChild[]) => SVGElement}
 */
export function createSvgElement(tag, attributes, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces only those children of `container` that differ from `children`. Unchanged nodes keep their focus and any
 * click in progress.
 * @type {(container: Element, ...children: ElementChild[]) => void}
 */
export function updateChildren(container, ...children) {
  const newNodes = [...createElement("div", "", ...children).childNodes];
  while (container.childNodes.length > newNodes.length) container.lastChild?.remove();
  for (const [index, newNode] of newNodes.entries()) {
    const oldNode = container.childNodes[index];
    if (!oldNode) container.append(newNode);
    else if (!oldNode.isEqualNode(newNode)) oldNode.replaceWith(newNode);
  }
}

/**
 * Returns the element of index.html that has this `id`.
 * @param {string} id
 */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Creates a button that calls `onClick`.
 * @type {(label: string, onClick: () => unknown, className?: string) => HTMLButtonElement}
 */
export function createButton(label, onClick, className) {
  return createElement("button", { type: "button", class: className, click: onClick }, label);
}

/**
 * Creates a status badge. `severity` is its CSS class, and underscores in `text` are displayed as spaces.
 * @type {(text: string, severity: string) => HTMLElement}
 */
export function createBadge(text, severity) {
  return createElement("span", `badge ${severity}`, text.replaceAll("_", " "));
}

/**
 * Creates the header of a panel, with `children` after the title.
 * @type {(title: string, ...children: ElementChild[]) => HTMLElement}
 */
export function createPanelHeader(title, ...children) {
  return createElement("header", "", createElement("h2", "", title), ...children);
}

/**
 * Wraps `input` in a label.
 * @type {(label: string, input: HTMLElement) => HTMLElement}
 */
export function createField(label, input) {
  return createElement("label", "", label, input);
}

/**
 * Creates one entry of a description list.
 * @type {(term: string, ...description: ElementChild[]) => HTMLElement}
 */
export function createDescriptionRow(term, ...description) {
  return createElement("div", "", createElement("dt", "", term), createElement("dd", "", ...description));
}

/** Makes the polling loop in main.js refresh the page immediately. */
export function requestRefresh() {
  dispatchEvent(new Event("stale"));
}

const dialog = /** @type {HTMLDialogElement} */ (getElement("dialog"));

/**
 * Opens the modal dialog, or replaces its content if it is already open.
 * @type {(title: string, ...children: ElementChild[]) => void}
 */
export function openDialog(title, ...children) {
  const heading = createElement("h2", { id: "dialog-title" }, title);
  const header = createElement("header", "", heading, createButton("Close", closeDialog, "subtle"));
  dialog.replaceChildren(createElement("div", "", header, ...children));
  if (!dialog.open) dialog.showModal();
}

/** Closes the modal dialog. */
export function closeDialog() {
  dialog.close();
}

/**
 * Opens the dialog with one button for each of `labels`. Resolves to the label of the clicked button, or to
 * `undefined` if the dialog is closed.
 * @type {(title: string, children: ElementChild[], labels: string[]) => Promise<string | undefined>}
 */
export function promptForChoice(title, children, labels) {
  return new Promise((resolve) => {
    const buttons = labels.map((label) => createButton(label, () => resolve(label), "primary"));
    dialog.addEventListener("close", () => resolve(undefined), { once: true });
    openDialog(title, ...children, createElement("footer", "", ...buttons));
  });
}
