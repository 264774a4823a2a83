// Users' text reaches the page only through textContent and attributes.
const rowsAtOnce = Number(document.body.dataset.rowsAtOnce);
const MOST_PRINTED_ROWS = 2000;
const [SEARCH, CALLS_WITH, CALLS_WITHOUT] = ["search", "calls contain", "calls lack"];

const plain = text => text.toLowerCase().replace(/\s+/g, " ").trim();
const headings = table => [...table.tHead.rows[0].cells].map(cell => cell.textContent);
const valuesOf = cell => [...(cell.querySelector("div") ? cell.children : [cell])].map(each => each.textContent);

let texts;
// What a button opens, as titles and texts in turn.
function partsOf(button) {
  texts ??= JSON.parse(document.getElementById("texts").textContent);
  return button.dataset.parts.split(" ").filter(Boolean).map(number => texts[number]);
}

function callsOf(row) {
  const parts = [...row.querySelectorAll("button[data-parts]")].flatMap(partsOf);
  const isCall = place => parts[place - (place % 2)].startsWith("Call: ");
  return plain(parts.filter((_, place) => isCall(place)).join(" "));
}

// Makes a table's controls work, and returns the function that sets its filters from a query string.
function filterable(box) {
  const table = box.querySelector("table");
  const columns = headings(table);
  const rows = [...table.tBodies[0].rows];
  const cells = rows.map(row => [...row.cells].map(valuesOf));
  const calls = [];
  const controls = [...box.querySelectorAll("select, input")];
  const [more, clear, count] = [".more", ".clear", "output"].map(each => box.querySelector(each));
  let filters, most;

  const passes = (place, name, wanted) => {
    if (columns.includes(name)) return cells[place][columns.indexOf(name)].some(text => wanted.includes(text));
    const phrase = plain(wanted.join(" "));
    if (name === SEARCH) return phrase.split(" ").every(word => plain(cells[place].flat().join(" ")).includes(word));
    if (name !== CALLS_WITH && name !== CALLS_WITHOUT) return false;
    return !phrase || (calls[place] ??= callsOf(rows[place])).includes(phrase) === (name === CALLS_WITH);
  };

  const show = (limit = most) => {
    const chosen = [...new Set(filters.keys())].map(name => [name, filters.getAll(name)]);
    let found = 0;
    rows.forEach((row, place) => {
      row.hidden = !chosen.every(([name, wanted]) => passes(place, name, wanted)) || ++found > limit;
    });
    count.value = [
      `${found} of ${rows.length} rows` + (found > limit ? `, of which the first ${limit} are shown` : ""),
      ...chosen.map(([name, wanted]) => `${name}: ${wanted.join(" or ")}`),
    ].join(" · ");
    more.hidden = found <= limit;
    clear.hidden = !chosen.length;
  };

  const set = query => {
    box.dataset.query = query;
    // Each kind of study has its own word for a case, which heads the first column.
    const named = name => (name === "case" && !columns.includes(name) ? columns[0] : name);
    filters = new URLSearchParams([...new URLSearchParams(query)].map(([name, text]) => [named(name), text]));
    for (const control of controls) {
      const wanted = filters.getAll(control.name);
      control.value = wanted.length === 1 ? wanted[0] : "";
      // No one entry of a list stands for several values. The count names them.
      if (wanted.length > 1 && control.matches("select")) control.selectedIndex = -1;
    }
    show((most = rowsAtOnce));
  };

  const change = query => {
    set(query);
    remember(`#${box.id}?${query}`);
  };

  for (const select of box.querySelectorAll("select")) {
    const values = new Set(cells.flatMap(row => row[columns.indexOf(select.name)]));
    for (const value of values) if (value) select.add(new Option(value, value));
  }
  box.addEventListener("input", ({ target }) => {
    target.value ? filters.set(target.name, target.value) : filters.delete(target.name);
    change(filters.toString());
  });
  clear.addEventListener("click", () => change(""));
  more.addEventListener("click", () => show((most *= 4)));
  addEventListener("beforeprint", () => show(Math.max(most, MOST_PRINTED_ROWS)));
  addEventListener("afterprint", () => show());
  set(history.state?.[box.id] ?? "");
  return set;
}

const boxes = [...document.querySelectorAll(".searchable")];
const setters = new Map(boxes.map(box => [box.id, filterable(box)]));

// The filters are kept in the browser's history, and in the address, so that it can be sent to others.
function remember(address) {
  history.replaceState(Object.fromEntries(boxes.map(box => [box.id, box.dataset.query])), "", address);
}

function goTo(address) {
  const [, id, query] = address.match(/^#?([^?]*)\??(.*)/s);
  setters.get(id)?.(query);
  const target = document.getElementById(id);
  for (let fold = target; (fold = fold?.closest("details")); fold = fold.parentElement) fold.open = true;
  target?.scrollIntoView();
  remember();
}

addEventListener("hashchange", () => goTo(location.hash));

function openDetail(button) {
  const dialog = document.querySelector("dialog");
  const parts = partsOf(button).map((text, place) =>
    Object.assign(document.createElement(place % 2 ? "pre" : "h3"), { textContent: text }),
  );
  const names = [...button.closest("tr").cells].slice(0, 3).map(cell => cell.textContent);
  dialog.querySelector("strong").textContent = names.join(" · ");
  dialog.querySelector("div").replaceChildren(...parts.filter(part => part.textContent));
  dialog.showModal();
  dialog.scrollTop = 0;
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-parts]")) openDetail(target);
  // A link to the present address changes no hash.
  if (target.matches("a") && target.hash === location.hash) goTo(target.hash);
});

// A table that is too wide becomes cards, where each cell needs its own heading.
for (const table of document.querySelectorAll("table")) {
  const columns = headings(table);
  for (const cell of table.querySelectorAll("td")) cell.dataset.column = columns[cell.cellIndex];
}

// Paper cannot be clicked, so it gets what every fold holds.
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details:not([open])")) {
    fold.open = true;
    addEventListener("afterprint", () => (fold.open = false), { once: true });
  }
});

if (location.hash) goTo(location.hash);
