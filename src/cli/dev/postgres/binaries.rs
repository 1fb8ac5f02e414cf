//! Finds `initdb` and `postgres`. It tries `FEEDGATE_POSTGRES_BIN`, installed versions and the download
//! cache, in that order, and then downloads them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::account::Account;
use super::{Error, directories};

const OLDEST_MAJOR: u32 = 14;

/// Directories that have a subdirectory for each version, with the prefix of those subdirectories' names.
const VERSIONED: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),         // Debian
    ("/usr", "pgsql-"),                  // Red Hat
    ("/opt/homebrew/opt", "postgresql"), // Homebrew on Apple silicon
    ("/usr/local/opt", "postgresql"),    // Homebrew on Intel
];

/// A `bin` directory, and the account that is known to be able to run what it holds.
pub struct Binaries {
    pub dir: PathBuf,
    pub account: Account,
}

impl Binaries {
    /// `major` is the version of an existing cluster, which no other version can open.
    pub async fn find(major: Option<u32>, account: Account) -> Result<Self, Error> {
        let wanted = major.map_or(format!("{OLDEST_MAJOR} or later"), |major| major.to_string());
        let is_suitable = |dir: &PathBuf| {
            major_version(dir, account)
                .is_some_and(|found| major.map_or(found >= OLDEST_MAJOR, |major| found == major))
        };

        let dir = if let Some(dir) =
            env::var_os("FEEDGATE_POSTGRES_BIN").filter(|value| !value.is_empty())
        {
            fs::canonicalize(&dir).map_err(Error::io("open FEEDGATE_POSTGRES_BIN", dir.as_ref()))?
        } else if let Some(dir) = installed(account).find(is_suitable) {
            return Ok(Self { dir, account });
        } else {
            download(major, &wanted).await?
        };
        if !is_suitable(&dir) {
            return Err(Error::UnusableBinaries { dir, wanted, user: account.name() });
        }
        Ok(Self { dir, account })
    }
}

/// Candidates in order of preference.
fn installed(account: Account) -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path: Vec<_> = env::split_paths(&path).filter(|dir| dir.is_absolute()).collect();
    let reported = output(account, Path::new("pg_config"), "--bindir").map(PathBuf::from);
    let versioned = VERSIONED.iter().flat_map(|(dir, prefix)| newest_first(dir.as_ref(), prefix));
    let cached = newest_first(&directories::cache_dir(), "postgresql-");
    on_path.into_iter().chain(reported).chain(versioned).chain(cached)
}

fn newest_first(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut dirs: Vec<_> = (fs::read_dir(parent).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect();
    dirs.sort_by_key(|dir| Reverse(dir.clone()));
    dirs
}

fn major_version(dir: &Path, account: Account) -> Option<u32> {
    if !dir.join("initdb").is_file() {
        return None;
    }
    // "postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)", or "... 18beta1"
    let banner = output(account, &dir.join("postgres"), "--version")?;
    banner.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

fn output(account: Account, program: &Path, argument: &str) -> Option<String> {
    let output = account.command(program).arg(argument).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg_attr(not(feature = "download-postgres"), expect(unused_variables))]
async fn download(major: Option<u32>, wanted: &str) -> Result<PathBuf, Error> {
    let missing = |download| Error::NotInstalled { wanted: wanted.to_owned(), download };
    #[cfg(feature = "download-postgres")]
    if major.is_none_or(|major| major == super::download::MAJOR) {
        let fetched = super::download::fetch(&directories::cache_dir()).await;
        return fetched.map_err(|cause| missing(Some(cause)));
    }
    Err(missing(None))
}
