// Click to zoom, drag to move. Every `.frame` in a `[data-zoom-group]` shows the same spot.
(() => {
  const LEVELS = [1, 2.5, 5];
  const clamp = (share) => Math.min(1, Math.max(0, share));
  let press = null;

  // A group may have a hidden field of the same name, so that the server can save what is shown.
  function set(name, value) {
    press.group.style.setProperty(`--${name}`, value);
    press.group.querySelector(`input[name=${name}]`)?.setAttribute("value", value);
  }

  document.addEventListener("pointerdown", (event) => {
    const frame = event.target.closest("[data-zoom-group] .frame");
    if (!frame || event.button) return;
    const group = frame.closest("[data-zoom-group]");
    const [zoom, x, y] = ["--zoom", "--x", "--y"].map((name) => parseFloat(group.style.getPropertyValue(name)));
    press = { group, zoom: zoom || 1, x, y, box: frame.getBoundingClientRect(), start: event, dragged: false };
  });

  document.addEventListener("pointermove", (event) => {
    if (!press) return;
    const [dx, dy] = [event.clientX - press.start.clientX, event.clientY - press.start.clientY];
    press.dragged ||= Math.hypot(dx, dy) > 5;
    if (!press.dragged || press.zoom === 1) return;
    set("x", clamp(press.x - dx / press.box.width / (press.zoom - 1)));
    set("y", clamp(press.y - dy / press.box.height / (press.zoom - 1)));
  });

  document.addEventListener("pointerup", (event) => {
    if (press && !press.dragged) {
      const { box } = press;
      const zoom = LEVELS[(LEVELS.indexOf(press.zoom) + 1) % LEVELS.length];
      if (press.zoom === 1) {
        set("x", clamp((event.clientX - box.left) / box.width));
        set("y", clamp((event.clientY - box.top) / box.height));
      }
      set("zoom", zoom);
      set("touch", zoom > 1 ? "none" : "auto");
    }
    press = null;
  });
  document.addEventListener("pointercancel", () => (press = null));

  document.addEventListener("input", (event) => {
    if (event.target.matches(".wipe input")) event.target.closest(".wipe").style.setProperty("--wipe", `${event.target.value}%`);
  });
})();
