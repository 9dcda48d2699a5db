// Shows a result by its shape, so that any recipe's works. Users' text only ever becomes text nodes.

const MOST_ROWS = 200;
const MOST_JSON_CHARACTERS = 20000;
const DATA_URI = /^data:([\w.+-]+\/[\w.+-]+);base64,[A-Za-z0-9+/=]*$/;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) made.append(child);
  return made;
}

const card = (...children) => element("div", {className: "card"}, ...children);
const isObject = value => value !== null && typeof value === "object";
const isFile = value => typeof value === "string" && DATA_URI.test(value);
const isSpan = one => isObject(one) && Number.isInteger(one.start) && Number.isInteger(one.end);
const percent = score => `${(100 * score).toFixed(1)}%`;

function shown(result) {
  const {input, ...rest} = result;
  const cards = [];
  if (Array.isArray(rest.entities) && rest.entities.every(isSpan)) {
    cards.push(...entityCards(input, rest.entities));
    delete rest.entities;
  }
  if (typeof rest.label === "string") {
    const hasScores = isObject(rest.scores) && Object.values(rest.scores).every(Number.isFinite);
    cards.push(labelCard(rest.label, hasScores ? rest.scores : {}, rest.unfamiliar));
    delete rest.label;
    delete rest.unfamiliar;
    if (hasScores) delete rest.scores;
  }
  const others = [];
  for (const [name, value] of Object.entries(rest)) {
    if (isFile(value)) cards.push(fileCard(name, value));
    else if (!isObject(value) || Object.keys(value).length) others.push([name, value]);
  }
  if (others.length) cards.push(card(element("dl", {}, others.flatMap(pair))));
  return [...cards, jsonOf(result)];
}

function pair([name, value]) {
  const text = isObject(value) ? JSON.stringify(value) : String(value);
  return [element("dt", {}, name), element("dd", {dir: "auto"}, text)];
}

function entityCards(text, entities) {
  const characters = Array.from(text);  // offsets count code points, and a string counts UTF-16 units
  const piece = (start, end) => characters.slice(start, end).join("");
  const line = element("p", {className: "text", dir: "auto"});
  let done = 0;
  for (const {start, end, label} of [...entities].sort((a, b) => a.start - b.start)) {
    if (start < done) continue;  // of overlapping entities, the table shows the rest
    line.append(piece(done, start), element("mark", {}, piece(start, end), element("small", {}, label ?? "")));
    done = end;
  }
  line.append(piece(done));
  if (!entities.length) return [card(line, element("small", {}, "No entities were found."))];
  const rows = entities.slice(0, MOST_ROWS).map(one => element("tr", {},
    element("td", {dir: "auto"}, piece(one.start, one.end)),
    element("td", {className: "short"}, one.label ?? ""),
    element("td", {className: "number"}, Number.isFinite(one.score) ? percent(one.score) : "")));
  const more = entities.length > MOST_ROWS ? `The first ${MOST_ROWS} of ${entities.length}.` : "";
  const table = element("table", {}, element("caption", {}, more), rows);
  return [card(line), element("div", {className: "card scrolls"}, table)];
}

function labelCard(label, scores, isUnfamiliar) {
  const rows = Object.entries(scores).sort((a, b) => b[1] - a[1]).slice(0, MOST_ROWS).map(([name, score]) =>
    element("tr", {},
      element("td", {dir: "auto"}, name),
      element("td", {className: "bar"}, element("progress", {value: score})),
      element("td", {className: "number"}, percent(score))));
  const warning = isUnfamiliar ? element("span", {className: "pill doubt"}, "unlike the training data") : "";
  return card(element("p", {}, element("bdi", {className: "label"}, label), warning), element("table", {}, rows));
}

function fileCard(name, uri) {
  const type = uri.match(DATA_URI)[1];
  const [family, suffix] = type.split("/");
  const bytes = Uint8Array.from(atob(uri.slice(uri.indexOf(",") + 1)), one => one.charCodeAt(0));
  // Opened in a tab, an HTML or SVG file would run as a page of this server.
  const src = URL.createObjectURL(new Blob([bytes], {type: family === "audio" ? type : "application/octet-stream"}));
  const view = {
    audio: () => element("audio", {src, controls: true, autoplay: true}),
    image: () => element("img", {src: uri, alt: name}),
  }[family]?.() ?? "";
  return card(view, element("a", {href: src, download: `${name}.${suffix}`}, `Download ${name}.${suffix}`));
}

function jsonOf(result) {
  const text = JSON.stringify(result, (_, value) => isFile(value) ? `${value.split(",", 1)[0]},...` : value, 2);
  const cut = text.length > MOST_JSON_CHARACTERS ? `${text.slice(0, MOST_JSON_CHARACTERS)}\n...` : text;
  return element("details", {}, element("summary", {}, "JSON"), card(element("pre", {}, cut)));
}
