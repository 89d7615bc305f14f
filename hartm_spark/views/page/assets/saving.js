// Buttons that save a drawing as SVG or PNG. Both files are made in the browser, so report.html needs no server.

import { h } from "./elements.js";

const PNG_SCALE = 2;
const LONGEST_PNG_SIDE = 16_000; // Browsers refuse a larger canvas.
const LONGEST_FILE_NAME = 60; // characters, which may take four of a file system's 255 bytes each
const NOT_IN_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

const svgSource = (svg) => new XMLSerializer().serializeToString(svg).replace(NOT_IN_XML, "\ufffd");
const svgFile = (svg) => new Blob([svgSource(svg)], { type: "image/svg+xml" });

async function pngFile(svg) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svgSource(svg))}`; // The page's policy allows no other images.
  await image.decode();
  const scale = Math.min(PNG_SCALE, LONGEST_PNG_SIDE / Math.max(image.width, image.height));
  const canvas = h("canvas", { width: Math.round(scale * image.width), height: Math.round(scale * image.height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/png"));
}

/** Only the letters and digits of a name, so that every file system takes it. */
function fileStem(name) {
  const words = name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["chart"];
  return [...words.join("-")].slice(0, LONGEST_FILE_NAME).join("").replace(/-$/, "");
}

function handOverFile(file, name) {
  const href = URL.createObjectURL(file);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // The browser may still be asking where to put it.
}

/** `draw` gives an SVG element with a width and a height, or a promise of one. The files are named after `name`. */
export function saveButtons(draw, name) {
  const trouble = h("span", { role: "alert" });
  const button = (format, fileOf) => {
    const save = async () => {
      trouble.textContent = "";
      try {
        handOverFile(await fileOf(await draw()), `${fileStem(name)}.${format.toLowerCase()}`);
      } catch (error) {
        trouble.textContent = `The browser could not make the ${format} file.`;
        reportError(error);
      }
    };
    return h("button", { type: "button", "aria-label": `Save as ${format}`, onclick: save }, format);
  };
  const buttons = [h("span", { "aria-hidden": true }, "Save as"), button("SVG", svgFile), button("PNG", pngFile)];
  return h("div.saving", { role: "group", "aria-label": name }, trouble, buttons);
}
