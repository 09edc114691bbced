// The browser's half of panel.py. Gradio runs it once for each panel, with `element`, `server` and `upload` in scope.
//
//   data-action    The action that a button or picture takes on a click, or a field on input; data-argument goes with it.
//   data-once      It applies only to what was on screen, which the field `subject` names, and a double click counts once.
//   data-long      It can be cancelled. It empties the part that data-clears names.
//   data-part      An element that is replaced only if its data-version, or else its HTML, has changed.
const form = element.querySelector("form");
const [problem, waiting] = element.querySelectorAll(".messages p");
const SHOW_WAIT_MS = 300, POLL_MS = 4000;
let queue = Promise.resolve(), failures = 0, versions = new Map();

const parts = (root) => new Map([...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
const subject = () => form.elements.subject?.value;

function render(html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const [before, after, focused] = [parts(form), parts(fresh), document.activeElement];
  const known = versions;
  versions = new Map([...after].map(([name, part]) => [name, part.dataset.version ?? part.outerHTML]));
  if (!after.size || String([...before.keys()]) !== String([...after.keys()])) return form.replaceChildren(fresh);
  for (const [name, part] of after) {
    const typing = focused.type === "number" && before.get(name).contains(focused);
    if (typing) versions.delete(name);
    else if (versions.get(name) !== known.get(name)) before.get(name).replaceWith(part);
  }
  if (!focused.isConnected) [...form.elements].find((field) => field.cloneNode().isEqualNode(focused.cloneNode()))?.focus();
}

// Shows the wait, with the progress that the server reports, until the returned function is called.
function showWait(id, cancellable) {
  const [status, bar, button] = waiting.children;
  const poll = async (cancel = false) => {
    waiting.hidden = false;
    const reply = (await server.progress({ id, cancel })) ?? {};
    status.textContent = `${reply.status ?? "Waiting for the server"}…`;
    reply.share ? (bar.value = reply.share) : bar.removeAttribute("value");
  };
  status.textContent = "Working…";
  bar.removeAttribute("value");
  Object.assign(button, { hidden: !cancellable, onclick: () => poll(true) });
  const timer = setInterval(poll, SHOW_WAIT_MS);
  return () => (clearInterval(timer), (waiting.hidden = true));
}

async function uploaded(file) {
  const { path } = await upload(file).catch(() => ({}));
  return path ? ["upload", path] : ["refused", file.name];
}

async function send({ action, argument = "", long, clears, quiet }, fields, files) {
  const id = String(Math.random());
  if (!quiet) showProblem(problem, {});
  parts(form).get(clears)?.replaceChildren();
  versions.delete(clears);
  const endWait = quiet ? null : showWait(id, long !== undefined);
  form.ariaBusy = true;
  for (const file of files) fields.push(await uploaded(file));
  const shared = [...document.querySelectorAll("[data-shared]")].map(({ name, value }) => [name, value]);
  const reply = await askServer(server.act({ id, action, argument, fields: [...fields, ...new FormData(form), ...shared] }));
  endWait?.();
  if (reply.html) render(reply.html);
  if (reply.download) Object.assign(document.createElement("a"), { href: reply.download, download: reply.name }).click();
  showProblem(problem, reply);
  failures += Boolean(reply.error);
  form.ariaBusy = false;
}

// Actions are sent in turn, each with the form as the one before left it: Accept waits for a click on the mask.
function act(control, fields = [], files = []) {
  const [shown, failed] = [subject(), failures];
  queue = queue.then(() => {
    if (!("once" in control) || (subject() === shown && failures === failed)) return send(control, fields, files);
    if (failures === failed) showProblem(problem, { error: "That came before this was on screen, so it was not applied." });
  });
}

problem.onclick = () => getSelection().isCollapsed && showProblem(problem, {});
form.onsubmit = (event) => event.preventDefault();
form.onclick = ({ target, detail, clientX, clientY }) => {
  const control = target.closest("button[data-action], img[data-action]");
  if (!control || ("once" in control.dataset && detail > 1)) return;
  const box = control.getBoundingClientRect();
  act({ ...control.dataset }, [["click_x", `${(clientX - box.left) / box.width}`], ["click_y", `${(clientY - box.top) / box.height}`]]);
};
form.oninput = ({ target }) => {
  if (target.dataset.action) act({ ...target.dataset }, [], [...(target.files ?? [])]);
  if (target.files) target.value = "";
};
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("select, input:is([type=text], [type=number], [type=range])");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !form.offsetParent) return;
  const button = [...form.elements].find((field) => field.getAttribute("aria-keyshortcuts")?.toLowerCase() === event.key.toLowerCase());
  if (button) event.preventDefault();
  button?.click();
});

// A panel is loaded anew whenever its tab is opened, and whenever the shared fields, which name the run, change.
const show = () => form.offsetParent && act({ action: "show" });
const sharedValues = () => String([...form.querySelectorAll("[data-shared]")].map((field) => field.value));
let announced = "";
new IntersectionObserver(([entry]) => entry.isIntersecting && show(), { rootMargin: "10000px" }).observe(form);
document.addEventListener("run-changed", () => sharedValues() || show());
new MutationObserver(() => {
  if (announced && announced !== sharedValues()) document.dispatchEvent(new Event("run-changed"));
  announced = sharedValues();
}).observe(form, { childList: true, subtree: true });
setInterval(() => sharedValues() && !document.hidden && form.ariaBusy !== "true" && act({ action: "show", quiet: true }), POLL_MS);
