// The script that a site embeds. It inserts the bell after its own tag, or into `data-target`.

((script) => {
  const host = document.createElement("vestnik-bell");
  const insertBell = () => {
    const { target } = script.dataset;
    if (target) document.querySelector(target).append(host);
    else script.after(host);
    import(new URL("widget.js", script.src)).then(({ mountWidget }) => mountWidget(host, script.dataset));
  };
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", insertBell);
  else insertBell();
})(document.currentScript);
