//! The data and cache directories. For root they are outside its home, which the user `nobody` cannot
//! enter.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::Uid;

use super::Error;

/// `~/.local/share/feedgate` (or under `XDG_DATA_HOME`); for root, `/var/lib/feedgate`.
pub fn default_data_dir() -> PathBuf {
    per_user("XDG_DATA_HOME", ".local/share", "/var/lib")
}

/// `~/.cache/feedgate` (or under `XDG_CACHE_HOME`); for root, `/var/cache/feedgate`.
pub fn cache_dir() -> PathBuf {
    per_user("XDG_CACHE_HOME", ".cache", "/var/cache")
}

fn per_user(variable: &str, in_home: &str, for_root: &str) -> PathBuf {
    let base = if Uid::effective().is_root() {
        PathBuf::from(for_root)
    } else {
        let chosen = env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
        chosen.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(in_home))
    };
    base.join("feedgate")
}

/// Creates `dir` if need be, as one that others may walk through but only we can change.
pub fn create_owned(dir: &Path) -> Result<(), Error> {
    fs::create_dir_all(dir).map_err(Error::io("create", dir))?;
    let owner = fs::symlink_metadata(dir).map_err(Error::io("inspect", dir))?.uid();
    if owner != Uid::effective().as_raw() {
        return Err(Error::ForeignOwner(dir.to_owned()));
    }
    fs::set_permissions(dir, Permissions::from_mode(0o711))
        .map_err(Error::io("set the permissions of", dir))
}
