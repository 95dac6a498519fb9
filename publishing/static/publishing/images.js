import { labels } from "./labels.js";
import { postForm, showAlert, showProgress } from "./requests.js";

// Some systems have no media type for HEIC, so its extensions are listed too.
const ACCEPTED_TYPES = "image/jpeg,image/png,image/webp,image/gif,image/avif,image/heic,image/heif,.heic,.heif";

// Opens the file picker, and resolves with the selected file.
export function chooseImage() {
  const input = document.createElement("input");
  Object.assign(input, { type: "file", accept: ACCEPTED_TYPES });
  input.click();
  return new Promise((resolve) => input.addEventListener("change", () => resolve(input.files[0])));
}

// Uploads `file` and returns {id, url}. On failure, shows the error in `field` and returns undefined.
export async function uploadImage(file, field) {
  field.querySelector(".upload-error")?.remove();
  const progress = showProgress(field, labels.uploading);
  const form = field.closest("form");
  const result = await postForm(form, form.dataset.upload, { image: file }).catch(() => ({ error: labels.uploadFailed }));
  progress.remove();
  if (!result.error) return result;
  showAlert(field, "tone-danger upload-error", [result.error]);
}
