// Gradio runs this once, with the component's `element` and its `server` functions in scope.
const one = (selector) => element.querySelector(selector);
const all = (selector) => [...element.querySelectorAll(selector)];
const storageKey = `leafbench-rater-${one(".rater").dataset.study}`;
let turn = null, answers = {}, seconds = {}, shownAt = 0, waiting = false;

function show(screen) {
  for (const section of all("[data-screen]")) section.hidden = section.dataset.screen !== screen;
  one(".who").hidden = screen === "welcome";
}

function markAnswers() {
  for (const button of all("fieldset button")) button.ariaPressed = answers[button.parentNode.dataset.question] === button.value;
  one(".next").disabled = Object.keys(answers).length < all("fieldset").length;
}

async function send(request) {
  if (waiting) return;
  waiting = true;
  const reply = await server.step(request).catch(() => null);
  waiting = false;
  one(".problem").textContent = reply?.code ? "" : reply?.error ?? "The server does not answer. Your earlier answers are safe: try again, or reload this page.";
  if (!reply?.code) return turn || show("welcome");
  turn = reply;
  answers = {};
  seconds = {};
  localStorage.setItem(storageKey, turn.code);
  one(".name").textContent = turn.name;
  one(".code").textContent = turn.code;
  Object.assign(one("progress"), { max: turn.total, value: turn.position });
  one(".count").textContent = `Image ${turn.position + 1} of ${turn.total}`;
  if (turn.image) one("img").src = turn.image;
  one("[data-zoom-group]").removeAttribute("style");
  markAnswers();
  show(turn.image ? "test" : "done");
  shownAt = performance.now();
}

for (const button of all("fieldset button")) {
  button.onclick = () => {
    const question = button.parentNode.dataset.question;
    answers[question] = button.value;
    seconds[question] = (performance.now() - shownAt) / 1000;
    markAnswers();
  };
}
one(".next").onclick = () => send({ code: turn.code, position: turn.position, answers, seconds });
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
  const button = all("[data-key]").find((button) => button.dataset.key === event.key);
  if (!button || !turn?.image || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  button.click();
});

const known = localStorage.getItem(storageKey);
known ? send({ code: known }) : show("welcome");
