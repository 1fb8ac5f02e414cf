//! The kernel's clocks, which other processes can read too, unlike `Instant`.

use std::io;

/// Microseconds on CLOCK_MONOTONIC, which the webhook receiver reads as well.
pub fn now_us() -> u64 {
    read_us(libc::CLOCK_MONOTONIC).expect("the monotonic clock exists")
}

/// Microseconds of CPU time that a process has used, in all of its threads.
pub fn cpu_us(pid: u32) -> io::Result<u64> {
    let mut clock = 0;
    // SAFETY: `clock` is valid for writing.
    match unsafe { libc::clock_getcpuclockid(pid.cast_signed(), &mut clock) } {
        0 => read_us(clock),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn read_us(clock: libc::clockid_t) -> io::Result<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    if unsafe { libc::clock_gettime(clock, &mut time) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000)
}
