// The entry point of the article form.
import { setUpBackup } from "./backup.js";
import { setCover, setFormUrl } from "./form_state.js";
import { chooseImage, uploadImage } from "./images.js";
import { createRichTextEditor } from "./richtext.js";

const form = document.getElementById("article-form");
const getButton = (intent) => form.querySelector(`[name=intent][value=${intent}]`);
const isEdited = () => "edited" in form.dataset;

// Shows only the buttons whose action is available in the article's current status.
function updateButtons() {
  const status = document.getElementById("status")?.dataset;
  if (!status) return;
  const canApprove = "canApprove" in status || (isEdited() && "canApproveAnEdit" in status);
  getButton("approve")?.toggleAttribute("hidden", !canApprove);
  getButton("return")?.toggleAttribute("hidden", status.stage !== "in_review");
  getButton("submit").hidden = !(status.stage === "draft" || (status.stage === "approved" && isEdited()));
}

function markEdited() {
  form.dataset.edited = "";
  updateButtons();
}

function setUpCover(field) {
  const changeCover = (image) => {
    setCover(form, image);
    form.dispatchEvent(new Event("input"));
  };
  field.querySelector("[data-remove]").addEventListener("click", () => changeCover(null));
  field.querySelector("[data-choose]").addEventListener("click", async () => {
    const image = await uploadImage(await chooseImage(), field);
    if (image) changeCover(image);
  });
}

function setUpNavigation() {
  let isSaving = false;
  form.addEventListener("submit", (event) => (isSaving = !event.submitter?.formTarget));
  // Input after a submission that was stopped is unsaved again.
  form.addEventListener("input", () => (isSaving = false));
  addEventListener("beforeunload", (event) => isEdited() && !isSaving && event.preventDefault());
  // A submitted form in the back/forward cache is stale, so load the stored article instead.
  addEventListener("pageshow", (event) => event.persisted && isSaving && location.replace(form.action));
  setFormUrl(form, form.action);
}

// Submitting during an upload would save the article without that image.
function blockSubmitDuringUpload(event) {
  if (!form.querySelector(".uploading")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

form.addEventListener("submit", blockSubmitDuringUpload);
const editor = createRichTextEditor(form.elements.body);
setUpCover(document.getElementById("cover"));
setUpNavigation();
form.addEventListener("input", (event) => event.target.name !== "note" && markEdited());
document.addEventListener("card-updated", updateButtons);
updateButtons();
// This is last, because it throws if the browser denies access to localStorage.
setUpBackup(form, editor);
