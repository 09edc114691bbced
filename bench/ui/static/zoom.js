// Click to zoom, drag to move. Every `.frame` in a `[data-zoom-group]` shows the same spot.
(() => {
  const LEVELS = [1, 2.5, 5];
  const clamp = (share) => Math.min(1, Math.max(0, share));
  let press = null;

  document.addEventListener("pointerdown", (event) => {
    const frame = event.target.closest("[data-zoom-group] .frame");
    if (!frame || event.button) return;
    const { style } = frame.closest("[data-zoom-group]");
    const [zoom, x, y] = ["--zoom", "--x", "--y"].map((name) => parseFloat(style.getPropertyValue(name)));
    press = { style, zoom: zoom || 1, x, y, box: frame.getBoundingClientRect(), start: event, dragged: false };
  });

  document.addEventListener("pointermove", (event) => {
    if (!press) return;
    const [dx, dy] = [event.clientX - press.start.clientX, event.clientY - press.start.clientY];
    press.dragged ||= Math.hypot(dx, dy) > 5;
    if (!press.dragged || press.zoom === 1) return;
    press.style.setProperty("--x", clamp(press.x - dx / press.box.width / (press.zoom - 1)));
    press.style.setProperty("--y", clamp(press.y - dy / press.box.height / (press.zoom - 1)));
  });

  document.addEventListener("pointerup", (event) => {
    if (press && !press.dragged) {
      const { style, box } = press;
      const zoom = LEVELS[(LEVELS.indexOf(press.zoom) + 1) % LEVELS.length];
      if (press.zoom === 1) {
        style.setProperty("--x", clamp((event.clientX - box.left) / box.width));
        style.setProperty("--y", clamp((event.clientY - box.top) / box.height));
      }
      style.setProperty("--zoom", zoom);
      style.setProperty("--touch", zoom > 1 ? "none" : "auto");
    }
    press = null;
  });
  document.addEventListener("pointercancel", () => (press = null));

  document.addEventListener("input", (event) => {
    if (event.target.matches(".wipe input")) event.target.closest(".wipe").style.setProperty("--wipe", `${event.target.value}%`);
  });
})();
