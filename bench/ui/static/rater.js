// Gradio runs this once, with the component's `element` and its `server` functions in scope.
const one = (selector) => element.querySelector(selector);
const all = (selector) => [...element.querySelectorAll(selector)];
const storageKey = `leafbench-rater-${one(".rater").dataset.study}`;
let turn = null, answers = {}, seconds = {}, shownAt = 0, waiting = false;
const wentBack = () => Object.keys(turn.answers).length > 0;

function show(screen) {
  for (const section of all("[data-screen]")) section.hidden = section.dataset.screen !== screen;
  one(".who").hidden = screen === "welcome";
}

// While a vote is being saved no answer can be changed, so none shows as chosen that is not stored.
function updateControls() {
  for (const button of all("button")) button.disabled = waiting;
  if (!turn) return;
  for (const button of all("fieldset button")) button.ariaPressed = answers[button.parentNode.dataset.question] === button.value;
  one(".next").disabled ||= Object.keys(answers).length < all("fieldset").length;
  for (const button of all(".back")) button.disabled ||= turn.position === 0 || wentBack();
  one(".count").textContent = waiting ? "Saving…" : `Image ${turn.position + 1} of ${turn.total}`;
}

async function send(request) {
  if (waiting) return;
  waiting = true;
  updateControls();
  const reply = await askServer(server.step(request));
  waiting = false;
  showProblem(one(".problem"), reply);
  if (reply.code) begin(reply);
  if (!turn) show("welcome");
  updateControls();
}

function begin(reply) {
  turn = reply;
  answers = { ...turn.answers };
  seconds = Object.fromEntries(Object.keys(answers).map((question) => [question, 0]));
  localStorage.setItem(storageKey, turn.code);
  one(".name").textContent = turn.name;
  one(".code").textContent = turn.code;
  Object.assign(one("progress"), { max: turn.total, value: turn.position });
  if (turn.image) one("img").src = turn.image;
  one("[data-zoom-group]").removeAttribute("style");
  show(turn.image ? "test" : "done");
  document.activeElement.blur();
  shownAt = performance.now();
}

for (const button of all("fieldset button")) {
  button.onclick = ({ detail }) => {
    const question = button.parentNode.dataset.question;
    answers[question] = button.value;
    seconds[question] = (performance.now() - shownAt) / 1000;
    if (detail) document.activeElement.blur(); // after a click or a tap, Enter means Next
    updateControls();
  };
}
one(".next").onclick = () => send({ code: turn.code, position: turn.position, answers, seconds, back: wentBack() });
for (const button of all(".back")) button.onclick = () => send({ code: turn.code, back: true });
one(".enrol").onsubmit = (event) => {
  event.preventDefault();
  const { rater, specialization, years } = event.target.elements;
  send({ name: rater.value, specialization: specialization.value, years: years.value });
};
one(".resume").onsubmit = (event) => {
  event.preventDefault();
  send({ code: event.target.elements.code.value });
};
one(".leave").onclick = () => {
  if (turn.image && !confirm(`To continue later, you will need your code: ${turn.code}`)) return;
  localStorage.removeItem(storageKey);
  location.reload();
};
document.addEventListener("keydown", (event) => {
  const button = all("[aria-keyshortcuts]").find((button) => button.getAttribute("aria-keyshortcuts") === event.key);
  if (!button || !turn?.image || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target.matches("button, a")) return; // it presses the one in focus
  event.preventDefault();
  document.activeElement.blur();
  if (!event.repeat) button.click();
});

const known = localStorage.getItem(storageKey);
known ? send({ code: known }) : show("welcome");
