//! The binary's memory allocator, and what it takes to make it give memory back.

use std::time::Duration;

const RETURN_INTERVAL: Duration = Duration::from_secs(1);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc returns freed memory to the system after a delay, but only while it is allocating more. Without
/// this, a node that has become quiet would keep the memory of its busiest moment.
pub async fn return_freed_memory() {
    loop {
        tokio::time::sleep(RETURN_INTERVAL).await;
        // SAFETY: it may be called at any time, from any thread.
        unsafe { libmimalloc_sys::mi_collect(false) };
    }
}

/// Only C libraries use glibc's allocator, and little of it. Yet it would reserve 64 MiB of address space for
/// each thread, which would use up a limit such as `ulimit -v`.
pub fn use_one_malloc_arena() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a number, and no other thread has been started yet.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}
