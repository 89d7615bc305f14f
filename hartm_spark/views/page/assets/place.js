// Keep the reader's place in a view that is drawn again with more in it.

const BLOCKS = ".card, aside"; // New cards may come above the one being read, or on a phone above the tree.
const CONTROLS = "a, button, input, select, textarea, summary";
const controlName = (control) => control.dataset.control ?? control.getAttribute("href") ?? control.textContent;

/** Returns a function that finds the element's counterpart once the area is drawn again. */
function counterpart(area, selector, nameOf, element) {
  const name = nameOf(element);
  const namesakes = () => [...area.querySelectorAll(selector)].filter((one) => nameOf(one) === name);
  const at = namesakes().indexOf(element);
  return () => namesakes()[at];
}

/** Note the scroll position, the focus and any text being written. Returns a function that restores them. */
export function holdPlace(area) {
  const top = (element) => element.getBoundingClientRect().top;
  const scroll = scrollY;
  const isInSight = (element) => element.getBoundingClientRect().bottom > 0;
  const read = scroll > 0 && [...document.querySelectorAll(BLOCKS)].find(isInSight);
  const [readNow, readTop] = read ? [counterpart(document, BLOCKS, (one) => one.className, read), top(read)] : [];
  const focused = document.activeElement;
  const focusedNow = area.contains(focused) && counterpart(area, CONTROLS, controlName, focused);
  const { value, selectionStart, selectionEnd } = area.querySelector("textarea") ?? {};
  return () => {
    const box = area.querySelector("textarea");
    if (box && value !== undefined) Object.assign(box, { value, selectionStart, selectionEnd });
    if (focusedNow) (focusedNow() ?? area).focus({ preventScroll: true });
    scrollTo(0, scroll);
    if (readNow?.()) scrollBy(0, top(readNow()) - readTop);
  };
}
