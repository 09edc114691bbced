// Awaits a call to one of Gradio's server functions, which gives nothing if it fails. The reply then has an `error`.
window.askServer = async (call) => {
  const reply = await call;
  if (reply) return reply;
  const signedOut = await fetch("gradio_api/login_check").then(({ status }) => status === 401, () => false);
  const error = signedOut
    ? "The server was restarted, so that was not saved. Everything earlier is safe."
    : "The server does not answer. Everything earlier is safe: try again in a moment.";
  return { error, signedOut };
};

// Shows a reply's error in `box`, or empties it.
window.showProblem = (box, { error = "", signedOut }) => {
  box.textContent = error;
  if (signedOut) box.append(" ", Object.assign(document.createElement("a"), { href: ".", textContent: "Sign in again" }));
};
