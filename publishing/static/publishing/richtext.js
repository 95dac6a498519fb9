import { labels } from "./labels.js";
import * as prose from "../django_prose_editor/editor.js";
import { chooseImage, uploadImage } from "./images.js";
import { PasteExtension } from "./paste.js";
import { SCHEMA_EXTENSIONS } from "./schema.js";

const TOOLBAR_GROUPS = [
  "paragraph heading2 heading3",
  "bold italic underline strike",
  "bulletList orderedList blockquote horizontalRule",
  "link unlink figure",
  "history:undo history:redo",
];

async function insertImages(editor, files) {
  for (const file of files) {
    const image = await uploadImage(file, editor.view.dom.closest(".field"));
    if (!image) return;
    const figure = { type: "figure", content: [{ type: "image", attrs: { src: image.url } }] };
    editor.chain().focus().insertContent([figure, { type: "paragraph" }]).run();
  }
}

const ImageUploadExtension = prose.Extension.create({
  name: "uploads",

  addMenuItems({ menu, buttons }) {
    menu.defineItem({
      name: "figure",
      groups: "nodes",
      button: buttons.material("image"),
      active: (editor) => editor.isActive("image"),
      async command(editor) {
        if (editor.isActive("image")) editor.commands.editImage();
        else await insertImages(editor, [await chooseImage()]);
      },
    });
  },

  addProseMirrorPlugins() {
    const handleFiles = (transfer, dropPosition) => {
      // A word processor copies text together with an image of it. Paste the text in that case.
      const isText = transfer?.getData("text/html") && transfer.getData("text/plain");
      if (!transfer?.files.length || isText) return false;
      if (dropPosition) this.editor.commands.setTextSelection(dropPosition.pos);
      insertImages(this.editor, [...transfer.files]);
      return true;
    };
    const props = {
      handlePaste: (view, event) => handleFiles(event.clipboardData),
      handleDrop: (view, { dataTransfer, clientX, clientY }) =>
        !view.dragging && handleFiles(dataTransfer, view.posAtCoords({ left: clientX, top: clientY })),
    };
    return [new prose.Plugin({ props })];
  },
});

function buildToolbar({ editor, menu }) {
  const items = menu.items("blockType nodes marks link history");
  return TOOLBAR_GROUPS.map((names) => {
    const group = names.split(" ").map((name) => items.find((item) => item.name === name));
    for (const { name, button } of group) button.title = button.ariaLabel = labels[name];
    return menu.buttonGroup({ editor }, group);
  });
}

// Without a scheme, "example.com/page" would be a relative URL.
function addUrlScheme({ target }) {
  if (target.name !== "href") return;
  const href = target.value.trim();
  if (/^[^\s:/]+@[^\s/]+$/.test(href)) target.value = `mailto:${href}`;
  else if (/^[^\s:/#?.]+\.[^\s/]+/.test(href)) target.value = `https://${href}`;
}

// Replaces `textarea` with a rich-text editor that writes its HTML back to it.
export function createRichTextEditor(textarea) {
  const editor = prose.createTextareaEditor(textarea, [
    ...SCHEMA_EXTENSIONS,
    prose.History,
    prose.Dropcursor,
    prose.Gapcursor,
    prose.Menu.configure({ items: buildToolbar }),
    PasteExtension,
    // A later extension handles an event first, so files take precedence over HTML.
    ImageUploadExtension,
  ]);
  // Strip the trailing empty paragraph that `insertImages` adds for the caret.
  editor.on("update", () => (textarea.value = textarea.value.replace(/<p><\/p>$/, "")));
  editor.view.dom.ariaLabel = textarea.labels[0].textContent;
  // Scroll before the sticky toolbar or the action bar covers the caret.
  editor.view.setProps({ scrollThreshold: 110, scrollMargin: 110 });
  textarea.parentElement.addEventListener("change", addUrlScheme);
  return editor;
}
