// The editor's document schema. It must preserve all markup that content/html.py stores.
import "./labels.js";
import * as prose from "../django_prose_editor/editor.js";

// These include extensions with no toolbar button, for pasted or imported markup.
const DEFAULT_EXTENSION_NAMES = `Document Paragraph Text HardBreak Underline Subscript Superscript Heading BulletList
  OrderedList Blockquote HorizontalRule Caption Table TableRow TableHeader TableCell`;
const DIRECTIONAL_TYPES = `paragraph heading bulletList orderedList listItem blockquote codeBlock figure caption table
  tableRow tableHeader tableCell division span`;
const TEXT_BLOCK_SELECTOR = "p, h1, h2, h3, h4, h5, h6, pre, figcaption";

// The default paste rules read "2 * 3 * 4" as Markdown, and delete the asterisks.
const disablePasteRules = (extension) => extension.extend({ addPasteRules: () => [] });

// An image is a block node, which cannot have a link mark, so its link is an attribute.
const LinkedImage = prose.Image.extend({
  addAttributes() {
    const href = { default: null, rendered: false, parseHTML: (image) => image.closest("a")?.getAttribute("href") };
    return { ...this.parent(), href };
  },

  renderHTML({ node, HTMLAttributes }) {
    const image = ["img", HTMLAttributes];
    return node.attrs.href ? ["a", { href: node.attrs.href }, image] : image;
  },

  addProseMirrorPlugins() {
    // The image is not editable content, so the browser would follow its link.
    const click = (view, event) => void (event.target.closest("a") && event.preventDefault());
    return [new prose.Plugin({ props: { handleDOMEvents: { click } } })];
  },
});

const Link = prose.Link.extend({
  addCommands() {
    const commands = this.parent();
    const addLink = () => (props) => {
      if (!props.editor.isActive("image")) return commands.addLink()(props);
      editImageLink(props.editor);
      return true;
    };
    return { ...commands, addLink };
  },
}).configure({ enableTarget: false });

async function editImageLink(editor) {
  const fields = { href: { type: "string", title: prose.gettext("URL") } };
  const showDialog = prose.updateAttrsDialog(fields, { title: prose.gettext("Edit Link") });
  const values = await showDialog(editor, { href: editor.getAttributes("image").href ?? "" });
  if (values) editor.chain().focus().updateAttributes("image", { href: values.href.trim() || null }).run();
}

// The node holds one image and an optional caption. Any other figure is parsed as its content.
const Figure = prose.Figure.extend({
  parseHTML: () => [{ tag: "figure", getAttrs: (figure) => isImageFigure(figure) && null }],
});

function isImageFigure(figure) {
  const caption = figure.querySelector(":scope > figcaption:last-child");
  return (
    figure.querySelectorAll("img").length === 1 &&
    figure.textContent.trim() === (caption?.textContent.trim() ?? "") &&
    !figure.querySelector("p, div, table, ul, ol, blockquote, figure, br")
  );
}

const Division = prose.Node.create({
  name: "division",
  group: "block",
  content: "block+",
  parseHTML: () => [{ tag: "div[dir]" }],
  renderHTML: ({ HTMLAttributes }) => ["div", HTMLAttributes, 0],
});

const Span = prose.Mark.create({
  name: "span",
  parseHTML: () => [{ tag: "span[dir]" }],
  renderHTML: ({ HTMLAttributes }) => ["span", HTMLAttributes, 0],
});

const StoredHtml = prose.Extension.create({
  name: "storedHtml",

  addGlobalAttributes: () => [{ types: DIRECTIONAL_TYPES.split(/\s+/), attributes: { dir: { default: null } } }],

  onBeforeCreate() {
    this.editor.options.content = adaptToSchema(this.editor.options.content);
  },

  addCommands: () => ({
    setContent: (content, options) =>
      prose.commands.setContent(typeof content === "string" ? adaptToSchema(content) : content, options),
  }),
});

export const SCHEMA_EXTENSIONS = [
  ...DEFAULT_EXTENSION_NAMES.split(/\s+/).map((name) => prose[name]),
  ...[prose.Bold, prose.Italic, prose.Strike, prose.Code.extend({ excludes: "code" })].map(disablePasteRules),
  prose.CodeBlock.extend({ marks: "bold italic underline strike subscript superscript link" }),
  prose.ListItem.extend({ content: "block+" }),
  LinkedImage,
  Link,
  Figure,
  Division,
  Span,
  StoredHtml,
];

// Returns sanitized `html` restructured so that the editor's parser loses nothing.
export function adaptToSchema(html) {
  const { body } = new DOMParser().parseFromString(`<!DOCTYPE html><body>${html}`, "text/html");
  for (const caption of body.querySelectorAll("caption")) moveCaptionBeforeTable(caption);
  for (const image of body.querySelectorAll("img")) liftImage(image);
  replaceNewlineNodes(body);
  return body.innerHTML;
}

function moveCaptionBeforeTable(caption) {
  const container = caption.ownerDocument.createElement("div");
  container.append(...caption.childNodes);
  caption.parentElement.before(container);
  caption.remove();
}

// Splits the text block that contains `image`, and puts the image and its link between the parts.
function liftImage(image) {
  const block = image.closest(TEXT_BLOCK_SELECTOR);
  if (!block) return;
  const range = image.ownerDocument.createRange();
  range.setStart(block, 0);
  range.setEndBefore(image);
  const precedingPart = block.cloneNode();
  precedingPart.append(range.extractContents());
  if (precedingPart.textContent.trim()) block.before(precedingPart);
  const link = image.closest("a")?.cloneNode();
  link?.append(image);
  block.before(link ?? image);
  if (!block.textContent.trim() && !block.querySelector("img")) block.remove();
}

// Tiptap deletes a text node that is only a newline and an indent, which joins the adjacent words.
function replaceNewlineNodes(body) {
  for (const element of [body, ...body.querySelectorAll("*")]) {
    for (const node of [...element.childNodes]) {
      if (node.nodeType !== Node.TEXT_NODE || !/^\n\s*$/.test(node.data)) continue;
      if (element.closest("pre")) node.replaceWith(body.ownerDocument.createElement("br"), node.data.slice(1));
      else node.data = " ";
    }
  }
}
