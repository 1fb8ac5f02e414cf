import { Store } from "../ui/store";

export type Theme = "light" | "dark";

const KEY = "feedgate.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** The user's choice, and the system's until they make one. */
export const themeStore = new Store<Theme>("light");

export function chooseTheme(theme: Theme): void {
  localStorage.setItem(KEY, theme);
  applyTheme();
}

export function followTheme(): void {
  applyTheme();
  systemIsDark.addEventListener("change", applyTheme);
  addEventListener("storage", applyTheme);
}

function applyTheme(): void {
  const chosen = localStorage.getItem(KEY);
  const theme = (chosen ? chosen === "dark" : systemIsDark.matches) ? "dark" : "light";
  document.documentElement.style.colorScheme = theme;
  themeStore.set(theme);
}
