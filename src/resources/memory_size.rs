//! The size of a node's memory budget.

use std::str::FromStr;

use bytesize::{ByteSize, GIB, MIB};
use nix::sys::resource::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// With less, a client's share could not hold the largest publish, nor a user's a whole introspection.
const MIN_BYTES: u64 = 256 * MIB;
/// A large machine may be running Postgres too.
const MAX_DEFAULT_BYTES: u64 = 2 * GIB;

#[derive(Debug, Clone, Copy)]
pub struct MemorySize(u64);

impl MemorySize {
    pub fn bytes(self) -> usize {
        self.0 as usize
    }
}

/// A third of what the process may use. The rest is for what the budget does not count.
impl Default for MemorySize {
    fn default() -> Self {
        let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(ram).ok();
        let machine = system.as_ref().map(System::total_memory);
        let container = system.and_then(|system| Some(system.cgroup_limits()?.total_memory));
        let address_space = getrlimit(Resource::RLIMIT_AS).ok().map(|(soft, _)| soft);
        let usable =
            [machine, container, address_space].into_iter().flatten().min().unwrap_or(u64::MAX);
        Self((usable / 3).clamp(MIN_BYTES, MAX_DEFAULT_BYTES))
    }
}

impl FromStr for MemorySize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.trim().parse::<ByteSize>().map(|size| size.as_u64());
        let bytes = bytes.ok().filter(|bytes| *bytes >= MIN_BYTES);
        bytes.map(Self).ok_or("must be a size of 256MiB or more, such as 512MiB or 2GiB")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_as_people_type_it() {
        for typed in ["512MiB", "512 mib", "512Mi", " 0.5GiB", "536870912"] {
            assert_eq!(typed.parse::<MemorySize>().unwrap().bytes(), 512 << 20, "{typed}");
        }
        for typed in ["512", "128MiB", "lots", "-1GiB"] {
            assert!(typed.parse::<MemorySize>().is_err(), "{typed}");
        }
    }
}
