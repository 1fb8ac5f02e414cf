//! The Unix account that Postgres runs as. Postgres refuses to run as root, so under root it runs as
//! `nobody`.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::unistd::{Uid, User};

use super::Error;

#[derive(Clone, Copy)]
pub enum Account {
    Ours,
    Nobody { uid: u32, gid: u32 },
}

impl Account {
    pub fn for_postgres() -> Result<Self, Error> {
        if !Uid::effective().is_root() {
            return Ok(Self::Ours);
        }
        let nobody = User::from_name("nobody").ok().flatten().ok_or(Error::NoAccount)?;
        Ok(Self::Nobody { uid: nobody.uid.as_raw(), gid: nobody.gid.as_raw() })
    }

    /// How a message refers to this account.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "this user",
            Self::Nobody { .. } => "the user `nobody`",
        }
    }

    /// A command that runs as this account, and sees neither our secrets nor our `PG*` settings.
    pub fn command(self, program: &Path) -> Command {
        let inherited = env::vars_os().filter(|(key, _)| key == "PATH" || key == "LD_LIBRARY_PATH");
        let mut command = Command::new(program);
        command.env_clear().envs(inherited).env("LC_ALL", "C");
        command.current_dir("/").stdin(Stdio::null());
        if let Self::Nobody { uid, gid } = self {
            // `uid` also drops the supplementary groups.
            command.uid(uid).gid(gid);
        }
        command
    }

    /// Makes this account the owner of something that we created.
    pub fn make_owner_of(self, path: &Path) -> Result<(), Error> {
        let Self::Nobody { uid, gid } = self else { return Ok(()) };
        std::os::unix::fs::lchown(path, Some(uid), Some(gid))
            .map_err(Error::io("change the owner of", path))
    }
}
