// Shows one section at a time. The state is kept in the browser, so a reload loses nothing.
const quiz = document.body.dataset.quiz;
const sections = [...document.querySelectorAll("section")];
const questions = [...document.querySelectorAll(".question")];
const element = (id) => document.getElementById(id);
const blank = () => ({ place: 0, name: "", replies: questions.map(() => ""), seconds: questions.map(() => 0) });
let state = blank();
let since = performance.now();
let wasVisible = true;
try {
  state = JSON.parse(localStorage.getItem(quiz)) || state;
} catch {} // some browsers give a file no storage

// A question's time is how long it has been on the screen.
function keep() {
  if (wasVisible && questions[state.place - 1]) state.seconds[state.place - 1] += (performance.now() - since) / 1000;
  since = performance.now();
  wasVisible = !document.hidden;
  try {
    localStorage.setItem(quiz, JSON.stringify(state));
  } catch {}
}

function sheet() {
  const seconds = state.seconds.map((value) => Math.round(10 * value) / 10);
  const answers = state.replies.map((reply, number) => (reply.trim() ? { reply, seconds: seconds[number] } : null));
  return { quiz, name: state.name, started: state.started, answers };
}

function draw() {
  sections.forEach((section, place) => (section.hidden = place !== state.place));
  questions.forEach((question, number) => {
    for (const button of question.querySelectorAll("button")) button.ariaPressed = button.value === state.replies[number];
    for (const input of question.querySelectorAll("input")) input.value = state.replies[number];
  });
  document.querySelector("nav").hidden = state.place === 0;
  element("next").hidden = state.place === sections.length - 1;
  element("name").value = state.name;
  element("count").textContent = `You have answered ${sheet().answers.filter(Boolean).length} of ${questions.length}.`;
  element("sheet").value = JSON.stringify(sheet());
}

function go(step) {
  keep();
  state.place += step;
  keep();
  draw();
  scrollTo(0, 0);
}

questions.forEach((question, number) => {
  const answer = (event) => {
    state.replies[number] = event.currentTarget.value;
    keep();
    if (event.type === "click") draw();
  };
  for (const button of question.querySelectorAll("button")) button.onclick = answer;
  for (const input of question.querySelectorAll("input")) input.oninput = answer;
});
element("start").onsubmit = (event) => {
  event.preventDefault();
  state.name = element("name").value.trim();
  state.started ||= new Date().toISOString();
  go(1);
};
element("back").onclick = () => go(-1);
element("next").onclick = () => go(1);
element("save").onclick = () => {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([element("sheet").value], { type: "application/json" }));
  link.download = `answers-${state.name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40)}.json`;
  link.click();
};
element("again").onclick = () => {
  if (!confirm("Have you saved your answers? This clears them from the page.")) return;
  state = blank();
  go(0);
};
document.onvisibilitychange = keep;
draw();
