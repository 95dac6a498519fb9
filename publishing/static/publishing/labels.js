// The translated labels of the rich-text editor, from EDITOR_LABELS in admin/article_form.py.
export const labels = JSON.parse(document.getElementById("editor-labels").textContent);

// The editor reads window.gettext when it loads, so import this module before the editor.
window.gettext = (text) => labels[text] ?? text;
