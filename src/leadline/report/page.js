// Users' text reaches the page only through textContent.
const rowsAtOnce = Number(document.body.dataset.rowsAtOnce);

for (const box of document.querySelectorAll(".searchable")) {
  const rows = [...box.querySelector("tbody").rows];
  const cells = rows.map(row => [...row.cells].map(cell => cell.textContent));
  const selects = [...box.querySelectorAll("select")];
  const input = box.querySelector("input");
  const more = box.querySelector(".more");
  let most = rowsAtOnce;

  const show = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = selects.filter(select => select.selectedIndex > 0);
    let found = 0;
    rows.forEach((row, place) => {
      const fits =
        chosen.every(select => cells[place][select.dataset.column] === select.value) &&
        words.every(word => cells[place].some(text => text.toLowerCase().includes(word)));
      row.hidden = !fits || ++found > most;
    });
    box.querySelector("output").value = `${found} of ${rows.length} rows`;
    more.hidden = found <= most;
  };

  for (const select of selects) {
    for (const value of new Set(cells.map(row => row[select.dataset.column]))) select.add(new Option(value, value));
  }
  box.addEventListener("input", () => { most = rowsAtOnce; show(); });
  more.addEventListener("click", () => { most *= 4; show(); });
  show();
}

let texts;
document.addEventListener("click", ({ target }) => {
  if (!target.matches("button[data-parts]")) return;
  texts ??= JSON.parse(document.getElementById("texts").textContent);
  const dialog = document.querySelector("dialog");
  const parts = target.dataset.parts.split(" ").map((number, place) => {
    const part = document.createElement(place % 2 ? "pre" : "h3");
    part.textContent = texts[number];
    return part;
  });
  const names = [...target.closest("tr").cells].slice(0, 3).map(cell => cell.textContent);
  dialog.querySelector("strong").textContent = names.join(" · ");
  dialog.querySelector("div").replaceChildren(...parts.filter(part => part.textContent));
  dialog.showModal();
  dialog.scrollTop = 0;
});
