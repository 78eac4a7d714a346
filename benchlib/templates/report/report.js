// Searches and filters a report's tasks. It only hides and opens what the page holds, and writes no markup.
"use strict";
const section = document.querySelector("section.tasks");
const tasks = [...document.querySelectorAll("section.tasks .task")];
const field = (name) => section.querySelector(`.filters [name=${name}]`);
const tell = (text) => (section.querySelector("output").textContent = text);

// The rule of search, as in cards.py: these words in any case, with any white space between.
function pattern(phrase) {
  const words = phrase.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(words.join("[\\t\\n\\r \\xa0]+"), "iu");
}

function holds(element, selector, phrase) {
  return [...element.querySelectorAll(selector)].some((block) => phrase.test(block.textContent));
}

// One and the same sample must pass every filter.
function passes(task, { text, category, run, status, disagree }, phrase) {
  if ((category && task.dataset.category !== category) || (disagree && !("disagree" in task.dataset))) return false;
  const isAsked = !text || phrase.test(task.id) || holds(task, ".question [data-text]", phrase);
  let found = false;
  for (const sample of task.querySelectorAll(".sample")) {
    const hasStatus = !status || (status === "failed" ? sample.matches(".failed") : sample.dataset.status === status);
    const fits = hasStatus && (!run || sample.dataset.run === run) && (isAsked || holds(sample, "[data-text]", phrase));
    sample.classList.toggle("other", !fits);
    found ||= fits;
  }
  return found;
}

function filter() {
  const wanted = { disagree: field("disagree").checked };
  for (const name of ["text", "category", "run", "status"]) wanted[name] = field(name).value;
  const phrase = pattern(wanted.text);
  for (const task of tasks) task.hidden = !passes(task, wanted, phrase);
  const listed = tasks.filter((task) => !task.hidden);
  if (listed.length === 1) listed[0].open = true;
  section.classList.toggle("with-others", field("others").checked);
  tell(`${listed.length.toLocaleString("en")} of ${tasks.length.toLocaleString("en")} tasks`);
  for (const link of section.querySelectorAll(".pages a")) link.search = new URLSearchParams(wanted);
}

function setFilters(given) {
  for (const name of ["text", "category", "run", "status"]) field(name).value = given.get(name) ?? "";
  field("disagree").checked = given.get("disagree") === "true";
  filter();
}

// Opens the task with this id, or the only one whose id holds it. `leave` goes to the task's own page.
function jump(id, leave) {
  const wanted = id.trim().toLowerCase();
  const rules = [(own) => own === id, (own) => own.toLowerCase().includes(wanted)];
  const found = rules.map((rule) => tasks.filter((task) => rule(task.id))).find((some) => some.length) ?? [];
  setFilters(new URLSearchParams(found.length > 1 ? { text: id } : {}));
  if (found.length !== 1) return tell(found.length ? `${found.length} ids hold this.` : "No task here has this id.");
  const link = found[0].querySelector(":scope > a");
  if (link) return leave(link.href);
  found[0].open = true;
  found[0].scrollIntoView();
}

function followAddress() {
  const id = new URLSearchParams(`id=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("id");
  if (id && !id.startsWith("section-")) jump(id, (address) => location.replace(address)); // or Back would lead there again
}

// A repeated picture comes from the style sheet. With a source of its own, it can be saved like any other.
document.addEventListener("toggle", (event) => {
  for (const image of event.target.querySelectorAll("img[data-picture]:not([src])")) {
    image.src = getComputedStyle(image).content.slice('url("'.length, -'")'.length);
  }
}, true);

if (section) {
  section.addEventListener("input", (event) => event.target.name !== "id" && filter());
  field("id").addEventListener("keydown", (event) => {
    if (event.key === "Enter") jump(event.target.value, (address) => location.assign(address));
  });
  addEventListener("hashchange", followAddress);
  section.querySelector(".filters").hidden = false;
  setFilters(new URLSearchParams(location.search));
  followAddress();
}
