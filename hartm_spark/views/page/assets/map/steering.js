// Moving about the map with a mouse, fingers or the keyboard.

const SLIP = 5; // pixels that a pointer may move in a click
const ARROW_STEP = 60;
export const ZOOM_STEP = 1.6;

export const middleOf = (pixels) =>
  [0, 1].map((axis) => pixels.reduce((total, pixel) => total + pixel[axis], 0) / pixels.length);
const spanOf = ([one, other]) => (other ? Math.hypot(one[0] - other[0], one[1] - other[1]) : 1);

export function zoomBy(camera, factor) {
  const middle = middleOf([[0, 0], camera.size]);
  camera.drag(middle, middle, factor);
}

/** `moved()` follows every move of the camera. `pick(pixel, target)` is a click, and Enter is one with no target. */
export function steer(element, camera, { moved, pick }) {
  const pointers = new Map();
  let travelled = 0;
  let pressed;
  const pixelOf = ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const listeners = {
    pointerdown(event) {
      if (event.button) return;
      [travelled, pressed] = [pointers.size ? Infinity : 0, event.target];
      pointers.set(event.pointerId, pixelOf(event));
      element.setPointerCapture(event.pointerId);
    },
    pointermove(event) {
      if (!pointers.has(event.pointerId)) return;
      const before = [...pointers.values()];
      const after = [...pointers.set(event.pointerId, pixelOf(event)).values()];
      travelled += spanOf([middleOf(before), middleOf(after)]);
      camera.drag(middleOf(before), middleOf(after), spanOf(after) / spanOf(before) || 1);
      moved();
    },
    pointerup(event) {
      if (pointers.delete(event.pointerId) && travelled < SLIP) pick(pixelOf(event), pressed);
    },
    pointercancel: (event) => pointers.delete(event.pointerId),
    wheel(event) {
      if (camera.zoom === 1 && event.deltaY >= 0) return; // There is nothing to zoom out of, so the page scrolls.
      event.preventDefault();
      camera.drag(pixelOf(event), pixelOf(event), ZOOM_STEP ** (-event.deltaY / 150));
      moved();
    },
    keydown(event) {
      const pan = (x, y) => () => camera.drag([x * ARROW_STEP, y * ARROW_STEP], [0, 0]);
      const action = {
        ArrowLeft: pan(-1, 0),
        ArrowRight: pan(1, 0),
        ArrowUp: pan(0, -1),
        ArrowDown: pan(0, 1),
        "+": () => zoomBy(camera, ZOOM_STEP),
        "=": () => zoomBy(camera, ZOOM_STEP),
        "-": () => zoomBy(camera, 1 / ZOOM_STEP),
        0: () => zoomBy(camera, 0),
        Enter: () => pick(middleOf([[0, 0], camera.size])),
      }[event.key];
      if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      action();
      moved();
    },
  };
  for (const [name, listener] of Object.entries(listeners))
    element.addEventListener(name, listener, { passive: false });
}
