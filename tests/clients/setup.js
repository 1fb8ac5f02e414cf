// Builds the two ignored folders that tests and checks need: .venv and recipes.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

function installPython() {
  const installed = ".venv/requirements.txt";
  const wanted = readFileSync("requirements.txt");
  if (existsSync(installed) && wanted.equals(readFileSync(installed))) return;
  execFileSync("python3", ["-m", "venv", "--clear", ".venv"], { stdio: "inherit" });
  const install = ["install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt"];
  execFileSync(".venv/bin/pip", install, { stdio: "inherit" });
  copyFileSync("requirements.txt", installed);
}

/** Each code block of the page is a whole file, whose first line is a comment with its name. */
function extractRecipes() {
  rmSync("recipes", { recursive: true, force: true });
  mkdirSync("recipes");
  const page = readFileSync("../../docs/recipes.md", "utf8");
  for (const [, code] of page.matchAll(/^```\w*\n(.*?)^```$/gms)) {
    const name = code.match(/^(?:\/\/|#) (\w+\.(?:ts|py))\n/)?.[1];
    if (!name) throw new Error(`This recipe does not start with its file name:\n${code}`);
    writeFileSync(`recipes/${name}`, code, { flag: "wx" });
  }
}

installPython();
extractRecipes();
