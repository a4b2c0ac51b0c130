// Light or dark: the person's choice, or else the system's. A plain script in <head>, so that no page flashes white.
// A button with id "theme" switches. Canvases redraw on the window's "themechange" event.

(() => {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const ofSystem = () => (system.matches ? "dark" : "light");
  const storage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null; // the browser forbids it
    }
  };
  let chosen = storage((kept) => kept.getItem("theme"));

  function apply() {
    document.documentElement.dataset.theme = chosen ?? ofSystem();
    dispatchEvent(new Event("themechange"));
  }

  system.addEventListener("change", apply);
  addEventListener("click", (event) => {
    if (!event.target.closest?.("#theme")) return;
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    chosen = other === ofSystem() ? null : other;
    storage((kept) => (chosen ? kept.setItem("theme", chosen) : kept.removeItem("theme")));
    apply();
  });
  apply();
})();
