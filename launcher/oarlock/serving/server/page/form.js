// Builds the form from /model, and posts it to /invocations.

const SLIDERS = ["speed", "pitch"];  // factors, where 1 is the model's own

const $ = selector => document.querySelector(selector);
let model, file, running;

async function call(path, request = {}) {
  const token = $("#token").value.trim();
  const headers = {"Content-Type": "application/json", ...(token && {Authorization: `Bearer ${token}`})};
  const response = await fetch(path, {...request, headers}).catch(problem => {
    throw problem.name === "AbortError" ? problem : new Error("The server does not answer.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.status === 401) $("#login").hidden = false;
  if (!response.ok) throw new Error(answer.message ?? `The server answered with status ${response.status}.`);
  return answer;
}

function tell(problem) {
  $("#problem").textContent = problem;
  $("#problem").hidden = !problem;
}

function field([name, option], number) {
  const id = `option-${number}`;
  const label = element("label", {htmlFor: id}, name);
  const input = element("input", {id, name, type: option.is_file ? "file" : "text", autocapitalize: "off"});
  if (SLIDERS.includes(name) && !option.is_file) {
    const output = element("output", {}, "1×");
    Object.assign(input, {type: "range", min: 0.5, max: 2, step: 0.05, value: 1});
    input.oninput = () => output.textContent = `${input.value}×`;
    label.append(output);
  }
  return element("div", {}, label, input, element("small", {}, option.description));
}

function build() {
  const takesFiles = model.files.length > 0;
  document.title = $("h1").textContent = model.name;
  $(".byline").replaceChildren(element("span", {}, model.recipe), element("span", {}, model.runtime));
  $("#for-text").hidden = takesFiles;
  $("#drop").hidden = !takesFiles;
  $("#text").value = model.example;
  $("#file").accept = model.files.join(",");
  $("#options").replaceChildren(...Object.entries(model.options).map(field));
  $("#run").textContent = "audio" in model.outputs ? "Speak" : "Run";
  $("#ask").hidden = false;
}

async function connect() {
  try {
    const isFirst = !model;
    model = await call("model");
    $("#login").hidden = true;
    tell("");
    if (isFirst) build();
  } catch (problem) {
    if ($("#login").hidden || $("#token").value) tell(problem.message);
  }
}

function dataUri(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

async function body() {
  const params = {};
  for (const input of $("#options").querySelectorAll("input")) {
    if (input.type === "file") params[input.name] = input.files[0] && await dataUri(input.files[0]);
    else if (input.type === "text" || input.value !== "1") params[input.name] = input.value.trim();
  }
  if (!model.files.length) return JSON.stringify({inputs: [$("#text").value], params});
  if (!file) throw new Error("Choose a file first.");
  const megabytes = model.limits.body_mb * 3 / 4;  // base64 adds a third
  if (file.size > megabytes * 2 ** 20) throw new Error(`The file is over the limit of ${megabytes} MB.`);
  return JSON.stringify({inputs: [await dataUri(file)], params});
}

async function run() {
  running?.abort();  // the server then stops that work
  const own = running = new AbortController(), began = performance.now();
  let status = "";
  tell("");
  $("#result").querySelectorAll("a").forEach(link => URL.revokeObjectURL(link.href));
  $("#result").replaceChildren();
  $("#status").textContent = "Working…";
  $("#cancel").hidden = false;
  try {
    const answer = await call("invocations", {method: "POST", body: await body(), signal: own.signal});
    own.signal.throwIfAborted();
    const [result] = answer.predictions;
    if ("error" in result) throw new Error(result.error);
    status = `${Math.round(performance.now() - began).toLocaleString("en")} ms`;
    $("#result").replaceChildren(...shown(result));
    $("#result").firstChild.scrollIntoView({block: "nearest"});
  } catch (problem) {
    if (!own.signal.aborted) tell(problem.message);
  }
  if (running !== own) return;
  $("#status").textContent = status;
  $("#cancel").hidden = true;
}

function take(given) {
  if (!given || !model?.files.length) return;
  file = given;
  URL.revokeObjectURL($("#preview").src);
  $("#preview").hidden = true;
  $("#preview").src = URL.createObjectURL(file);
  $("#file-name").textContent = file.name;
  run();
}

$("#login").onsubmit = event => { event.preventDefault(); connect(); };
$("#ask").onsubmit = event => { event.preventDefault(); run(); };
$("#cancel").onclick = () => running.abort();
$("#text").onkeydown = event => { if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(); };
$("#preview").onload = () => $("#preview").hidden = false;
$("#file").onchange = event => take(event.target.files[0]);
document.onpaste = event => take(event.clipboardData.files[0]);
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, event => {
    if (!model?.files.length) return;
    event.preventDefault();
    $("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}
connect();
