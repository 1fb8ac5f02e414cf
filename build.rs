//! Embeds the playground's bundle, gzipped, for `src/api/playground.rs` to serve.
//!
//! The bundle is `playground/dist` if that was built from today's sources, as in the published
//! crate; otherwise npm builds one in `OUT_DIR`. With neither, a debug build warns and embeds
//! nothing, and a release build fails.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use flate2::write::GzEncoder;
use flate2::{Compression, Crc};

const PLAYGROUND: &str = "playground";
const LOCK_FILE: &str = "package-lock.json";
/// What a bundle is made from, inside [`PLAYGROUND`].
const SOURCES: [&str; 5] = ["src", "bundle.mjs", "tsconfig.json", "package.json", LOCK_FILE];
/// Written into a bundle by `bundle.mjs`: a line of CRC-32 and path for each source file.
const CHECKSUMS: &str = "sources.txt";

fn main() -> io::Result<()> {
    println!("cargo:rerun-if-changed=migrations");
    for name in SOURCES.into_iter().chain(["dist"]) {
        let path = Path::new(PLAYGROUND).join(name);
        // Cargo would rerun this script on every build for a path that is missing.
        if path.exists() {
            println!("cargo:rerun-if-changed={}", path.display());
        }
    }

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let table = match prebuilt().map_or_else(|| build(&out.join(PLAYGROUND)), Ok) {
        Ok(bundle) => embed(&bundle, &out.join("gzipped"))?,
        Err(cause) => {
            report_missing_bundle(&cause);
            String::new()
        }
    };
    fs::write(out.join("playground.rs"), format!("&[\n{table}]"))
}

/// `playground/dist`, unless it is absent or a source has changed since it was built.
fn prebuilt() -> Option<PathBuf> {
    let playground = Path::new(PLAYGROUND);
    let dist = playground.join("dist");
    let checksums = fs::read_to_string(dist.join(CHECKSUMS)).ok()?;
    let unchanged = |line: &str| {
        let Some((checksum, path)) = line.split_once(' ') else { return false };
        let Ok(source) = fs::read(playground.join(path)) else { return false };
        let mut crc = Crc::new();
        crc.update(&source);
        checksum.parse() == Ok(crc.sum())
    };
    // A package may ship the bundle without its sources.
    if playground.join("src").exists() && !checksums.lines().all(unchanged) {
        println!("cargo:warning=playground/dist is out of date; bundling the sources instead");
        return None;
    }
    Some(dist)
}

/// Bundles a copy of the sources in `work`, as a build script may write nowhere but `OUT_DIR`.
fn build(work: &Path) -> io::Result<PathBuf> {
    if work.join("src").exists() {
        fs::remove_dir_all(work.join("src"))?;
    }
    fs::create_dir_all(work)?;
    for name in SOURCES {
        copy(&Path::new(PLAYGROUND).join(name), &work.join(name))?;
    }

    // Installing is the slow step, so it is repeated only for a new lock file.
    let lock = fs::read(work.join(LOCK_FILE))?;
    let installed = work.join("node_modules/.installed-lock");
    if !fs::read(&installed).is_ok_and(|previous| previous == lock) {
        npm(work, &["ci", "--ignore-scripts", "--omit=dev", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    npm(work, &["run", "build"])?;
    Ok(work.join("dist"))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to)
            .map(drop)
            .map_err(|error| io::Error::other(format!("{}: {error}", from.display())));
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        copy(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

fn npm(directory: &Path, arguments: &[&str]) -> io::Result<()> {
    let output = Command::new("npm")
        .args(arguments)
        .current_dir(directory)
        .output()
        .map_err(|error| io::Error::other(format!("could not run npm: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("`npm {}` failed:\n{stderr}", arguments.join(" "))))
}

/// Gzips the bundle's files into `gzipped` and returns their `(name, bytes)` rows as Rust source.
fn embed(bundle: &Path, gzipped: &Path) -> io::Result<String> {
    fs::create_dir_all(gzipped)?;
    let mut names = fs::read_dir(bundle)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| name != CHECKSUMS);
    names.sort();

    let mut table = String::new();
    for name in names {
        let target = gzipped.join(&name);
        let mut encoder = GzEncoder::new(fs::File::create(&target)?, Compression::default());
        encoder.write_all(&fs::read(bundle.join(&name))?)?;
        encoder.finish()?;
        writeln!(table, "    ({name:?}, include_bytes!({target:?})),").map_err(io::Error::other)?;
    }
    Ok(table)
}

fn report_missing_bundle(cause: &io::Error) {
    let (level, outcome) = if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        ("error", "A release build must include it.")
    } else {
        ("warning", "This build has no console and loads a stock GraphiQL from a CDN.")
    };
    let message = format!(
        "the playground could not be bundled: {cause}\n\
         {outcome} Install Node.js 20.15 or later, with npm, then `touch build.rs` and build again."
    );
    for line in message.lines().filter(|line| !line.is_empty()) {
        println!("cargo::{level}={line}");
    }
}
