// Searches and filters a report's tasks. It only hides and opens what the page holds, and writes no markup.
"use strict";
const section = document.querySelector("section.tasks");
const filters = section.querySelector(".filters");
const field = (name) => filters.querySelector(`[name=${name}]`);
const tasks = [...section.querySelectorAll(".task")];
const texts = new Map();

function plain(text) {
  return text.toLowerCase().replace(/\s+/g, " ").trim();
}

// The text that a task's or a sample's element can be found by.
function textOf(element, selector) {
  if (!texts.has(element)) {
    const blocks = [...element.querySelectorAll(selector)].map((block) => block.textContent);
    texts.set(element, plain([element.dataset.id ?? "", ...blocks].join(" ")));
  }
  return texts.get(element);
}

// One and the same sample must pass every filter.
function samplePasses(sample, { run, status, text }) {
  const hasStatus = status === "failed" ? sample.classList.contains("failed") : sample.dataset.status === status;
  return (!run || sample.dataset.run === run) && (!status || hasStatus) && (!text || textOf(sample, "pre").includes(text));
}

function taskPasses(task, wanted) {
  if (wanted.category && task.dataset.category !== wanted.category) return false;
  if (wanted.disagree && !("disagree" in task.dataset)) return false;
  const isAsked = wanted.text && textOf(task, ".question pre").includes(wanted.text);
  const ofSample = isAsked ? { ...wanted, text: "" } : wanted;
  let found = false;
  for (const sample of task.querySelectorAll(".sample")) {
    const passes = samplePasses(sample, ofSample);
    sample.classList.toggle("other", !passes);
    found ||= passes;
  }
  return found;
}

function filter() {
  const wanted = { text: plain(field("text").value), disagree: field("disagree").checked };
  for (const name of ["category", "run", "status"]) wanted[name] = field(name).value;
  for (const task of tasks) task.hidden = !taskPasses(task, wanted);
  const listed = tasks.filter((task) => !task.hidden);
  for (const task of listed) {
    if (listed.length === 1 || plain(task.dataset.id) === wanted.text) task.open = true;
  }
  section.classList.toggle("with-others", field("others").checked);
  tell(`${listed.length.toLocaleString("en")} of ${tasks.length.toLocaleString("en")} tasks`);
  for (const link of section.querySelectorAll(".pages a")) link.search = new URLSearchParams(wanted);
}

function tell(text) {
  filters.querySelector("output").textContent = text;
}

// Opens the task with this id, here or on its own page by calling `leave`. Returns whether there is one.
function jump(id, leave) {
  const task = tasks.find((task) => task.id === id) ?? tasks.find((task) => plain(task.id) === plain(id));
  if (!task) return false;
  const link = task.querySelector(":scope > a");
  if (link) {
    leave(link.href);
    return true;
  }
  for (const name of ["text", "category", "run", "status"]) field(name).value = "";
  field("disagree").checked = false;
  filter();
  task.open = true;
  task.scrollIntoView();
  return true;
}

function followAddress() {
  const id = location.hash.slice(1);
  const leave = (address) => location.replace(address); // or Back would lead there again
  if (!id || jump(id, leave)) return;
  try {
    jump(decodeURIComponent(id), leave);
  } catch {
    // A lone % is no id's code.
  }
}

filters.addEventListener("input", (event) => event.target.name !== "id" && filter());
field("id").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  if (!jump(event.target.value, (address) => location.assign(address))) tell("No task here has this id.");
});
addEventListener("hashchange", followAddress);

// A repeated picture comes from the style sheet. With a source of its own, it can be saved like any other.
document.addEventListener("toggle", (event) => {
  for (const image of event.target.querySelectorAll("img[class^=picture-]:not([src])")) {
    image.src = getComputedStyle(image).content.slice('url("'.length, -'")'.length);
  }
}, true);

const given = new URLSearchParams(location.search);
for (const name of ["text", "category", "run", "status"]) field(name).value = given.get(name) ?? "";
field("disagree").checked = given.get("disagree") === "true";
filters.hidden = false;
filter();
followAddress();
