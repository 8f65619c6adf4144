// The small parts of the document. Names reach it only through element() and textContent, as text.

const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const piece = (className, ...children) => element("span", className, ...children);

// As replaceChildren(), but a child stays if the new one with its id is the same, and so is not laid out again.
function updateChildren(parent, children) {
  const kept = children.map(child => byId(child.id)?.isEqualNode(child) ? byId(child.id) : child);
  for (const child of [...parent.children].filter(child => !kept.includes(child)))
    child.remove();
  kept.forEach((child, place) => child.parentNode || parent.insertBefore(child, parent.children[place] ?? null));
}

function button(id, text, action) {
  const made = Object.assign(element("button", "", text), {id});
  made.addEventListener("click", action);
  return made;
}

function swatch(colour) {
  const made = element("i", "");
  made.style.background = colour;
  return made;
}

function shareBar(fraction) {
  const bar = piece("");
  bar.style.width = `${100 * clamp(fraction || 0, 0, 1)}%`;
  return piece("share", bar);
}

function nameOf(text, {isMatch = false, isCut = false}) {
  return Object.assign(piece(`name${isMatch ? " match" : ""}${isCut ? " bad" : ""}`, text), {title: text});
}

const hasSources = functions.some(one => one.sources.length);

// The cells that say where a function is, and their headings.
function placeCells(routine) {
  const {module = "", sources = []} = routine ?? {};
  const source = sources.length > 1 ? counted(sources.length, "place") : sources[0]?.replace(/^.*\//, "") ?? "";
  return [hasSources ? Object.assign(piece("source", source), {title: sources.join("\n")}) : "",
    Object.assign(piece("module", module), {title: module})];
}

const placeHeadings = () => [hasSources ? piece("source", "Source") : "", piece("module", "Module")];

// The arrow of a row of a tree. The pane indents it.
const toggleArrow = ({canOpen, isOpen}) => piece("toggle", !canOpen ? "" : isOpen ? "▾" : "▸");

// Runs the action for a key, if there is one. Keys with Ctrl, Alt or Meta are the browser's, but AltGr only types.
function obeyKey(event, actions) {
  const isShortcut = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (isShortcut || !Object.hasOwn(actions, event.key))
    return;
  event.preventDefault();
  actions[event.key]();
}
