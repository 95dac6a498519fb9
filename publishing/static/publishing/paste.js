// Sends pasted or dropped HTML to the server, which converts it as it does the API's HTML.
import { labels } from "./labels.js";
import * as prose from "../django_prose_editor/editor.js";
import { uploadImage } from "./images.js";
import { postForm, showAlert, showProgress } from "./requests.js";
import { adaptToSchema } from "./schema.js";

// The clipboard type that marks HTML copied from this editor, which needs no conversion.
const OWN_CONTENT_TYPE = "application/x-vestnik-editor";
// Spreadsheets set these in a style sheet, and the server reads only inline styles.
const FORMATTING_PROPERTIES = ["font-weight", "font-style", "text-decoration-line"];

export const PasteExtension = prose.Extension.create({
  name: "convertedPaste",

  onCreate() {
    // ProseMirror clears the clipboard in its own listeners, which run before these.
    for (const type of ["copy", "cut"]) {
      this.editor.view.dom.addEventListener(type, (event) => event.clipboardData?.setData(OWN_CONTENT_TYPE, "1"));
    }
  },

  addProseMirrorPlugins() {
    const { editor } = this;
    const handleTransfer = (transfer, dropPosition) => {
      const html = transfer?.getData("text/html");
      if (!html || transfer.types.includes(OWN_CONTENT_TYPE)) return false;
      if (dropPosition) editor.commands.setTextSelection(dropPosition.pos);
      if (editor.isActive("codeBlock")) return false;
      pasteHtml(editor, html, transfer.getData("text/plain"));
      return true;
    };
    const props = {
      transformPasted: keepTextDirection,
      handlePaste: (view, event) => handleTransfer(event.clipboardData),
      handleDrop: (view, { dataTransfer, clientX, clientY }) =>
        !view.dragging && handleTransfer(dataTransfer, view.posAtCoords({ left: clientX, top: clientY })),
    };
    return [new prose.Plugin({ props })];
  },
});

// Inserts the converted `html` and shows its losses. If the conversion fails, inserts `text`.
async function pasteHtml(editor, html, text) {
  const field = editor.view.dom.closest(".field");
  const progress = showProgress(field, labels.pasting);
  const runAtPastePosition = trackSelection(editor);
  const source = new DOMParser().parseFromString(html, "text/html");
  const result = await convertDocument(source, field).catch(() => ({}));
  progress.remove();
  runAtPastePosition(() => {
    if (result.html === undefined) editor.view.pasteText(text || source.body.textContent);
    else if (result.html) insertHtml(editor.view, result.html, text);
  });
  const warnings = result.losses ?? [labels.pasteFailed, result.error].filter(Boolean);
  if (warnings.length) showAlert(field, "tone-warning", warnings);
}

// HTML parsers strip the spaces around a fragment, so they are restored from its plain `text`.
function insertHtml(view, html, text) {
  const insertSpace = () => view.dispatch(view.state.tr.insertText(" "));
  const isOneLine = !text.includes("\n");
  if (isOneLine && /^\s/.test(text) && view.state.selection.$from.parentOffset) insertSpace();
  view.pasteHTML(adaptToSchema(html));
  if (isOneLine && /\s$/.test(text) && view.state.selection.empty) insertSpace();
}

// The first block of an open slice is merged into the current one, and loses its attributes.
function keepTextDirection(slice, view) {
  const isRightToLeft = slice.content.firstChild?.attrs.dir === "rtl";
  const target = view.domAtPos(view.state.selection.from).node;
  if (!isRightToLeft || (target.closest ? target : target.parentElement).matches(":dir(rtl)")) return slice;
  return new slice.constructor(slice.content, 0, slice.openEnd);
}

async function convertDocument(source, field) {
  removeComments(source);
  restoreSpaces(source);
  inlineStyleSheets(source);
  await uploadInlineImages(source, field);
  source.body.dir ||= source.dir;
  const form = field.closest("form");
  const html = source.body.outerHTML;
  return postForm(form, new URL("../paste/", new URL(form.dataset.upload, location)), { html });
}

// Word keeps large blocks of XML in comments, which would count toward the server's limits.
function removeComments(source) {
  const comments = source.createNodeIterator(source.body, NodeFilter.SHOW_COMMENT);
  for (let comment = comments.nextNode(); comment; comment = comments.nextNode()) comment.remove();
}

// When they copy, Chromium and Safari write a space next to a tag as a no-break space in a span.
function restoreSpaces(source) {
  for (const span of source.querySelectorAll("span:not([class], [style]), span.Apple-converted-space")) {
    if (span.innerHTML === "&nbsp;") span.replaceWith(" ");
  }
}

function inlineStyleSheets(source) {
  const rules = [...source.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
  // Each declaration is prepended, so that inline styles and later rules take precedence.
  for (const rule of rules.filter((rule) => rule instanceof CSSStyleRule).reverse()) {
    const names = FORMATTING_PROPERTIES.filter((name) => rule.style.getPropertyValue(name));
    const declarations = names.map((name) => `${name}:${rule.style.getPropertyValue(name)};`).join("");
    for (const element of declarations ? source.querySelectorAll(rule.selectorText) : []) {
      element.setAttribute("style", declarations + (element.getAttribute("style") ?? ""));
    }
  }
}

// An image whose upload fails is left without `src`, so the server reports it as a loss.
async function uploadInlineImages(source, field) {
  for (const image of source.querySelectorAll('img[src^="data:" i], img[src^="blob:" i]')) {
    const url = image.getAttribute("src");
    image.removeAttribute("src");
    // Such an image is the placeholder of one that loads lazily.
    if (image.matches("[data-src], [data-lazy-src], [srcset]")) continue;
    const file = await fetch(url)
      .then((response) => response.blob())
      .catch(() => null);
    const uploaded = file && (await uploadImage(file, field));
    if (uploaded) image.setAttribute("src", uploaded.url);
  }
}

// Returns a function that runs its callback at the current selection, even after later edits.
function trackSelection(editor) {
  const { doc, selection } = editor.state;
  let position = selection.from;
  const mapPosition = ({ transaction }) => (position = transaction.mapping.map(position, -1));
  editor.on("transaction", mapPosition);
  return (callback) => {
    editor.off("transaction", mapPosition);
    if (editor.state.doc === doc) {
      editor.view.dispatch(editor.state.tr.setSelection(selection));
      return callback();
    }
    // The user has typed since, so the caret returns to that text afterwards.
    let bookmark = editor.state.selection.getBookmark();
    const mapBookmark = ({ transaction }) => (bookmark = bookmark.map(transaction.mapping));
    editor.commands.setTextSelection(position);
    editor.on("transaction", mapBookmark);
    callback();
    editor.off("transaction", mapBookmark);
    editor.view.dispatch(editor.state.tr.setSelection(bookmark.resolve(editor.state.doc)));
  };
}
